import base64
import re
import shlex
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
from conftest import needs
from motionmcp import client
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright

import gambol
from gambol import formats
from gambol.motion.body import BODY, JOINT

BLOCK = {"prompt": "a person walks", "seconds": 2, "seed": 1}


@contextmanager
def studio():
    command = [sys.executable, "-m", "gambol", "studio", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def url():
    with studio() as address:
        yield address


def request(url, **changes):
    skeleton = client.get_capabilities(url)["models"][0]["canonical_skeleton"]
    segments = [{"type": "text", "prompt": "a person walks", "duration_frames": 90}]
    return {
        "protocol_version": "1.0",
        "model": "gambol",
        "skeleton": skeleton,
        "segments": segments,
        "options": {"seed": 1},
    } | changes


def world_positions(response):
    motion = client.parse_gltf(response)
    return BODY.place_joints(BODY.to_world(motion["local_rot_mats"]), motion["local_translations"])


def test_the_sdk_client_gets_what_the_api_makes(url, model):
    expected = model.generate("a person walks", seconds=3, seed=1)
    assert_allclose(
        world_positions(client.generate(url, request(url))), expected.positions, atol=2e-3
    )
    assert (
        len(
            client.parse_gltf_samples(
                client.generate(url, request(url, options={"num_samples": 3, "loop": True}))
            )
        )
        == 3
    )


def test_mmcp_takes_brief_segments_and_says_where_it_stitched(url):
    segments = [
        {"type": "unconditioned", "duration_frames": 3},
        {"type": "text", "prompt": "a person walks", "duration_frames": 360},
    ]
    [sample] = client.generate(url, request(url, segments=segments))["extensions"]["MMCP_motion"][
        "samples"
    ]
    assert sample["chunk_boundaries"] == [3, 183] and sample["trajectory"]["model"] in (
        "line",
        "bezier",
    )


def test_mmcp_constraints_are_met(url):
    constraints = [
        {"type": "root_path", "frames": [0, 45, 89], "positions_xz": [[0, 0], [0, 1.5], [1, 2.5]]},
        {
            "type": "effector_target",
            "joint": "LeftHand",
            "frames": [45],
            "positions": [[0.4, 1.6, 1.7]],
        },
        {
            "type": "pose_keyframe",
            "frame": 80,
            "joint_rotations": {"RightArm": [0, 0, 0, 1], "RightForeArm": [0, 0, 0, 1]},
        },
    ]
    response = client.generate(url, request(url, constraints=constraints))
    positions = world_positions(response)
    assert_allclose(positions[[45, 89], 0, ::2], [[0, 1.5], [1, 2.5]], atol=0.1)
    assert_allclose(positions[45, JOINT["LeftHand"]], [0.4, 1.6, 1.7], atol=0.02)
    assert_allclose(
        client.parse_gltf(response)["local_rot_mats"][80, JOINT["RightArm"]], np.eye(3), atol=0.01
    )


def test_mmcp_animates_the_caller_s_skeleton(url, model, character):
    rig = gambol.read_rig(character)
    names, rests = rig.skeleton.names, rig.character.rest_transforms()[rig.character.first_joint :]
    joints = [
        {
            "name": name,
            "parent": names[parent] if parent >= 0 else None,
            "rest_translation": list(rest["translation"] / 100),
            "rest_rotation": list(rest["rotation"]),
        }
        for name, parent, rest in zip(names, rig.skeleton.parents, rests, strict=True)
    ]
    played = formats.parse_clips(
        httpx.post(f"{url}/generate", json=request(url, skeleton={"joints": joints})).content,
        "a.gltf",
    )[0]
    assert_allclose(
        played.positions[:, 1:],
        model.generate("a person walks", seconds=3, seed=1, rig=rig).positions[:, 1:],
        atol=2e-3,
    )
    with pytest.raises(client.MmcpError, match="LeftArm"):
        client.generate(url, request(url, skeleton={"joints": joints[:3]}))


@pytest.mark.parametrize(
    ("path", "options", "status"),
    [
        ("/api/clip", {"json": {"blocks": [BLOCK]}, "headers": {"host": "example.test"}}, 403),
        (
            "/api/clip",
            {"json": {"blocks": [BLOCK]}, "headers": {"origin": "http://example.test"}},
            403,
        ),
        ("/api/clip", {"json": {"blocks": [BLOCK | {"seconds": 500}]}}, 400),
        ("/api/clip", {"json": {"blocks": [BLOCK], "character": "pyproject.toml"}}, 400),
        ("/api/clip", {"json": {"blocks": []}}, 422),
        ("/api/clip", {"content": b" " * (2**20 + 1)}, 413),
        ("/api/files?name=a.glb&role=character", {"content": b"junk"}, 400),
        (
            "/api/files?name=a.gltf&role=character",
            {"json": {"buffers": [{"uri": "pyproject.toml"}]}},
            400,
        ),
    ],
)
def test_refusals(url, path, options, status):
    response = httpx.post(url + path, **options)
    assert response.status_code == status and response.json()["error"]["message"]


def test_clients_at_once_each_get_their_own_clip(url, model):
    def fetch(seed):
        return httpx.post(
            f"{url}/api/clip",
            json={"blocks": [BLOCK | {"seed": seed}], "format": "bvh"},
            timeout=60,
        ).content

    expected = [
        formats.encode(model.generate("a person walks", seconds=2, seed=seed), "a.bvh")
        for seed in range(8)
    ]
    assert list(ThreadPoolExecutor(8).map(fetch, range(8))) == expected


def test_a_port_in_use_is_named(run):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "choose another with --port" in run(
            "studio", "--port", busy.getsockname()[1], fails=True
        )


@pytest.fixture(scope="module")
def browser():
    needs(shutil.which("chromium"), "chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 900, "height": 620}, bypass_csp=False) as context:
        page = context.new_page()
        page.errors = []
        page.on(
            "console", lambda message: message.type == "error" and page.errors.append(message.text)
        )
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page


def pose(page):
    """The pose halfway through, once every change has been shown."""
    page.evaluate(
        """async () => {
            setPlaying(false);
            while (shown !== wanted) await new Promise((go) => setTimeout(go, 20));
        }"""
    )
    return np.array(page.evaluate("() => (viewer.seek(viewer.duration / 2), viewer.pose())"))


def drop(page, path):
    page.evaluate(
        """([name, data]) => {
            const dataTransfer = new DataTransfer();
            const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
            dataTransfer.items.add(new File([bytes], name));
            document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        }""",
        [path.name, base64.b64encode(path.read_bytes()).decode()],
    )


def download(page, kind):
    with page.expect_download() as started:
        page.click(f"#download-{kind}")
    started.value.save_as(f"downloaded.{kind}")
    return gambol.read(f"downloaded.{kind}")


def test_an_animator_builds_a_shot_in_the_page(page, url, character, validate_gltf, run):
    page.goto(url)
    page.fill("#seed", "3")
    page.fill("#prompt", "a person stands still")
    standing = pose(page)
    page.fill("#prompt", "")
    page.type("#prompt", "a person crawls <b>low</b>")
    assert pose(page)[0, 1] < standing[0, 1] - 0.2
    assert "<b>low</b>" in page.inner_text(".block")

    page.fill("#prompt", "a person walks; it's $HOME")
    page.click("#add")
    page.fill("#prompt", "a person runs")
    grip = page.locator(".grip").first.bounding_box()
    page.mouse.move(grip["x"] + 5, grip["y"] + 5)
    page.mouse.down()
    page.mouse.move(grip["x"] + 40, grip["y"] + 5)
    page.mouse.up()
    assert page.evaluate("state.blocks[0].seconds") > 4
    page.click("#undo")
    page.check("#draw")
    for x, y in ((150, 420), (420, 440)):
        page.click("#viewport", position={"x": x, "y": y})
    drop(page, character)
    expect(page.locator("#remove-character")).to_contain_text("hero.glb")
    before = pose(page)
    page.reload()
    assert_allclose(pose(page), before, atol=1e-5)

    clip = download(page, "glb")
    assert len(clip) == 210 and "pelvis" in clip.skeleton.names
    assert_allclose(clip.positions[-1, 1, ::2], page.evaluate("state.path[1]"), atol=0.1)
    page.click("#copy")
    expect(page.locator("#command")).to_contain_text("gambol generate")
    shutil.copy(character, ".")
    run(*shlex.split(page.inner_text("#command"))[1:])
    assert (gambol.read("clip.glb").positions == clip.positions).all()

    page.click("#remove-character")
    page.select_option("#variations", "3")
    pose(page)
    assert page.evaluate("viewer.actors.length") == 3
    download(page, "glb")
    validate_gltf("downloaded.glb")
    assert not page.errors


def test_a_dropped_take_has_a_span_redone(page, url, walk, tmp_path, run):
    walk.save("take.bvh")
    page.goto(url)
    page.fill("#prompt", "a person jumps")
    drop(page, tmp_path / "take.bvh")
    page.fill("#from", "1")
    page.fill("#to", "3")
    changes = abs(download(page, "bvh").positions - walk.positions).max(axis=(1, 2))
    assert changes[:30].max() < 1e-3 and changes[90:].max() < 1e-3 and changes.max() > 0.1
    assert not page.errors


def test_a_broken_upload_and_a_stopped_server_are_explained(page, tmp_path):
    (tmp_path / "bad.glb").write_text("junk")
    with studio() as address:
        page.goto(address)
        pose(page)
        drop(page, tmp_path / "bad.glb")
        expect(page.locator("#message")).to_contain_text("bad.glb: damaged")
    page.click("#reroll")
    expect(page.locator("#message")).to_contain_text("The server has stopped")


def test_an_html_preview_plays_on_its_own(page, walk, tmp_path):
    walk.save(tmp_path / "a.html")
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("viewer.time > 0.2")
    assert page.evaluate("viewer.pose().length") == 22 and not page.errors

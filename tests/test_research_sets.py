"""Small folders in each benchmark's layout, made from real takes, through build, train,
evaluate."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import tiny
from numpy.testing import assert_allclose
from torch import nn

import gambol
from gambol.evaluation.action_recognisers import StgcnEvaluator
from gambol.evaluation.guo import GuoNetworks
from gambol.features import LAYOUTS
from gambol.formats.joint_arrays import SMPL_NAMES
from gambol.formats.smpl import smpl_rotations
from gambol.motion.body import BODY, JOINT
from gambol.motion.rotations import about_axis, to_rotation_vectors
from gambol.training.dataset import Dataset


@pytest.fixture(scope="module")
def clips(takes):
    ours = [
        gambol.retarget(gambol.read(path).resampled(20)) for path in sorted(takes.glob("bvh/*"))
    ]
    return [clip[:120] for clip in ours if len(clip) > 50][:12]


def evaluate(run, *words):
    return json.loads(
        run(
            "evaluate", *words, "--data", "set", "--repetitions", 2, "--steps", 2, "--json"
        ).splitlines()[0]
    )


def text_folder(clips, layout):
    Path("in/new_joint_vecs").mkdir(parents=True)
    Path("in/texts").mkdir()
    features = {
        f"{'M' * (index % 2)}{index // 2:06}": LAYOUTS[layout].encode(clip)
        for index, clip in enumerate(clips)
    }
    every = np.concatenate(list(features.values()))
    names = list(features)
    features |= {"nan": every[:50] * np.nan, "one": every[0]}
    for index, (name, rows) in enumerate(features.items()):
        np.save(f"in/new_joint_vecs/{name}.npy", rows)
        Path(f"in/texts/{name}.txt").write_text(
            f"walks {index}#walk/VERB {index}/NUM#0.0#0.0\nturns#turn/VERB#0.25#2.5\n"
        )
    Path("in/train.txt").write_text("\n".join([*names[:8], "nan", "one", "gone"]))
    Path("in/test.txt").write_text("\n".join(names[8:]))
    np.save("in/Mean.npy", every.mean(axis=0))
    np.save("in/Std.npy", every.std(axis=0) + 0.01)


@pytest.mark.parametrize(("layout", "width"), [("humanml3d", 263), ("kit", 251)])
def test_text_benchmarks(run, clips, reference, layout, width):
    text_folder(clips, layout)
    printed = run("data", "build", "in", "-o", "set")
    assert all(
        f"left out {note}" in printed
        for note in (
            "nan: it holds NaN",
            "one: it has 1 frames",
            "gone: new_joint_vecs/gone.npy is missing",
        )
    )
    dataset = Dataset.load("set")
    assert (dataset.layout.name, len(dataset.takes), dataset.items[1].spans) == (
        layout,
        12,
        [[5, 50]],
    )
    assert_allclose(dataset.mean, np.load("in/Mean.npy"))
    run("train", "set", "-o", "run", "--preset", "mdm", *tiny())
    run("generate", "walks", "--model", "run", "--steps", 2)
    assert "trained on set" in evaluate(run, "run")["evaluator"]

    torch.save(
        {name: network.state_dict() for name, network in GuoNetworks(width).named_children()},
        "finest.tar",
    )
    published = ["--evaluator", "finest.tar", "--statistics", reference / "statistics"]
    assert "give --glove" in run("evaluate", "run", "--data", "set", *published, fails=True)
    Path("glove").mkdir()
    np.save("glove/our_vab_data.npy", np.random.default_rng(0).normal(size=(4, 300)))
    Path("glove/our_vab_idx.pkl").write_bytes(
        pickle.dumps({"sos": 0, "eos": 1, "unk": 2, "walk": 3})
    )
    results = evaluate(run, "run", *published, "--samples", 10)
    assert results["published_evaluator"] and {
        "fid",
        "mm_dist",
        "multimodality",
        "r_precision_top3",
    } <= set(results["metrics"]["model"])


def test_an_official_model_is_fine_tuned_distilled_and_evaluated(run, takes, reference):
    run("data", "build", takes, "-o", "set", "--features", "humanml3d")
    model, brief = reference / "mdm_decoder_bert", ["--set", "updates=1", "--set", "batch_size=2"]
    run("train", "set", "-o", "tuned", "--from", model, *brief)
    run("distill", model, "--data", "set", "-o", "student", *brief)
    assert len(gambol.load("student").generate("walks", seconds=2)) == 60
    assert evaluate(run, model, "--samples", 4)["metrics"]["model"]["fid"]["mean"] > 0


def smpl_arrays(clip):
    rotations, pelvis = smpl_rotations(clip)
    return to_rotation_vectors(rotations).reshape(-1, 72), np.repeat(pelvis[:, None], 49, axis=1)


def write_smpl():
    joints = BODY.rest_positions[[JOINT[name] for name in (*SMPL_NAMES, "LeftHand", "RightHand")]]
    np.savez("smpl.npz", J_regressor=np.eye(24), v_template=joints)


class Stgcn(nn.Module):
    """The published network's layers and names, written with torch's modules."""

    def __init__(self, channels, joints, widths, classes):
        super().__init__()
        self.register_buffer("A", torch.rand(3, joints, joints) / joints)
        self.data_bn, self.fcn = (
            nn.BatchNorm1d(channels * joints),
            nn.Conv2d(widths[-1], classes, 1),
        )
        self.edge_importance = nn.ParameterList(torch.rand(3, joints, joints) for _ in widths)
        self.st_gcn_networks = nn.ModuleList()
        for index, (before, width) in enumerate(zip([channels, *widths], widths, strict=False)):
            stride = (2 if index and width != before else 1, 1)
            temporal = nn.Sequential(
                nn.BatchNorm2d(width),
                nn.ReLU(),
                nn.Conv2d(width, width, (9, 1), stride, (4, 0)),
                nn.BatchNorm2d(width),
            )
            residual = (
                nn.Sequential(nn.Conv2d(before, width, 1, stride), nn.BatchNorm2d(width))
                if stride[0] > 1
                else nn.Identity()
            )
            graph = nn.ModuleDict({"conv": nn.Conv2d(before, 3 * width, 1)})
            self.st_gcn_networks.append(
                nn.ModuleDict({"gcn": graph, "tcn": temporal, "residual": residual})
            )

    def forward(self, nodes):
        batch, frames, joints, _ = nodes.shape
        values = (
            self.data_bn(nodes.permute(0, 2, 3, 1).reshape(batch, -1, frames))
            .view(batch, joints, -1, frames)
            .permute(0, 2, 3, 1)
        )
        for index, (block, importance) in enumerate(
            zip(self.st_gcn_networks, self.edge_importance, strict=True)
        ):
            mixed = sum(
                group @ links
                for group, links in zip(
                    block.gcn.conv(values).chunk(3, 1), self.A * importance, strict=True
                )
            )
            values = torch.relu(block.tcn(mixed) + (block.residual(values) if index else 0))
        return values.mean(dim=(2, 3))


def test_humanact12(run, clips, reference):
    poses, joints = zip(*map(smpl_arrays, clips), strict=True)
    Path("in").mkdir()
    Path("in/humanact12poses.pkl").write_bytes(
        pickle.dumps({"poses": poses, "joints3D": joints, "y": [0, 1, 2] * 4})
    )
    run("data", "build", "in", "-o", "set")
    run(
        "train",
        "set",
        "-o",
        "run",
        "--preset",
        "mdm",
        *tiny("foot_weight=1", "position_weight=1", "condition_dropout=0.0"),
    )
    assert "accuracy" in evaluate(run, "run")["metrics"]["model"]
    published = ["--evaluator", shutil.copy(reference / "humanact12_gru.tar", ".")]
    assert "smpl.is.tue.mpg.de" in run("evaluate", "run", "--data", "set", *published, fails=True)
    write_smpl()
    assert (
        "GRU"
        in evaluate(run, reference / "mdm_action", *published, "--smpl", "smpl.npz")["evaluator"]
    )
    run("train", "set", "-o", "free", "--preset", "mdm", *tiny("condition=none"))
    torch.save({"model": Stgcn(3, 15, [8, 8, 16], 12).state_dict()}, "modi.tar")
    assert {"kid", "precision", "recall"} <= set(
        evaluate(run, "free", "--evaluator", "modi.tar", "--smpl", "smpl.npz")["metrics"]["model"]
    )


def test_uestc(run, clips):
    names = [f"a{index % 3}_d1_p{1 if index < 8 else 3:03}_c1_color.avi" for index in range(12)]
    names += ["a0_d2_p001_c2_color.avi", "a0_d8_p001_c2_color.avi"]
    every = [*clips, clips[0].turned(about_axis(1, np.float32(np.pi / 2))), clips[0]]
    poses, joints = zip(*map(smpl_arrays, every), strict=True)
    Path("in/info").mkdir(parents=True)
    Path("in/vibe_cache_refined.pkl").write_bytes(pickle.dumps({"pose": poses, "joints3d": joints}))
    Path("in/globtrans_usez.pkl").write_bytes(
        pickle.dumps([np.zeros((len(clip), 3)) for clip in every])
    )
    Path("in/info/names.txt").write_text("\n".join(names))
    Path("in/info/num_frames_min.txt").write_text("\n".join(str(len(clip)) for clip in every))
    assert "left out a0_d8" in run("data", "build", "in", "-o", "set")
    dataset = Dataset.load("set")
    assert_allclose(dataset.motion(dataset.items[-1]), dataset.motion(dataset.items[0]), atol=1e-4)
    run("train", "set", "-o", "run", "--preset", "mdm", *tiny())

    network = Stgcn(6, 24, [8, 8, 16, 16], 40).eval().requires_grad_(False)
    torch.save(network.state_dict(), "stgcn.tar")
    assert {"fid", "fid_train", "accuracy"} <= set(
        evaluate(run, "run", "--evaluator", "stgcn.tar")["metrics"]["model"]
    )
    motion = dataset.motion(dataset.items[0])
    ours = StgcnEvaluator(Path("stgcn.tar"), network.state_dict(), None).embed_motions([motion])
    assert_allclose(ours, network(torch.tensor(motion[:, :144]).view(1, -1, 24, 6)), atol=1e-5)

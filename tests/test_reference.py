"""Our networks, samplers, features and metrics against values from the official code."""

import json
import shutil
import zlib

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import gambol
from gambol import GambolError
from gambol.diffusion import sampling
from gambol.diffusion.processes import Diffusion
from gambol.evaluation import metrics
from gambol.evaluation.action_recognisers import GruClassifier
from gambol.evaluation.guo import GuoNetworks, caption_tokens
from gambol.features import LAYOUTS
from gambol.features.statistics import find_statistics
from gambol.formats import humanml3d
from gambol.formats.joint_arrays import clip_from_positions, joint_positions
from gambol.formats.pickles import load_npy
from gambol.generation.sampler import OnnxNetwork
from gambol.models import open_model
from gambol.motion.body import PARTS
from gambol.networks import build_network
from gambol.networks.official import method_of
from gambol.text import Encoded
from gambol.training.previews import TorchBackend
from gambol.training.research_sets import caption_items


def frames_first(array):
    return array.reshape(len(array), -1, array.shape[-1]).transpose(0, 2, 1).copy()


@pytest.mark.parametrize("runtime", ["torch", "onnx"])
@pytest.mark.parametrize("name", ["mdm_encoder_clip", "mdm_decoder_bert", "mdm_action"])
def test_official_checkpoints(reference, name, runtime):
    model, expected = (
        open_model(reference / name, statistics=reference / "statistics"),
        np.load(reference / name / "expected.npz"),
    )
    backend = (
        OnnxNetwork(model)
        if runtime == "onnx"
        else TorchBackend(build_network(model.method, model.weights).eval())
    )
    process = Diffusion("cosine", model.method.diffusion_steps)
    for row, (noisy, time) in enumerate(
        zip(frames_first(expected["x"]), expected["t"].tolist(), strict=True)
    ):
        if "action" in expected:
            condition = Encoded.of_id(int(expected["action"][row]) + 1, 512)
        else:
            vectors = np.atleast_2d(expected["text"][row])[
                : expected["text_lengths"][row] if "text_lengths" in expected else 1
            ]
            condition = Encoded(vectors, np.ones(len(vectors), np.int64))
        masks = np.zeros(noisy.shape, bool), np.arange(12) < expected["lengths"][row]
        conditional, null = (
            backend.denoiser(c, *masks)
            for c in (condition, Encoded.of_id(0, model.method.text_width))
        )
        guided = sampling.guided(conditional, null, 2.5)(noisy, time)
        mean, variance, _ = sampling.posterior(process, noisy, guided, time, time - 1)
        for key, ours in {
            "conditional": conditional(noisy, time),
            "null": null(noisy, time),
            "guided": guided,
            "posterior_mean": mean,
        }.items():
            assert_allclose(
                ours,
                frames_first(expected[key])[row],
                atol=2e-5 if key in ("conditional", "null") else 5e-5,
                rtol=0,
            )
        assert variance == pytest.approx(expected["posterior_variance"][row], rel=1e-5)


@pytest.mark.parametrize(
    ("count", "values"),
    [
        (50, (1.7475135e-3, 0.46270686, 9.7119303e-7, 0.999)),
        (1000, (4.1284225e-5, 0.49228517, 2.4287669e-9, 0.999)),
    ],
)
def test_cosine_schedule(count, values):
    process = Diffusion("cosine", count)
    assert_allclose(
        [process.betas[0], *process.alpha_bars[[count // 2, count - 1]], process.betas[-1]],
        values,
        rtol=1e-6,
    )


def test_upper_body_editing_keeps_107_features():
    assert (~LAYOUTS["humanml3d"].channels(joints=PARTS["upper"])).sum() == 107


@pytest.mark.parametrize(
    ("name", "first_turn", "last_root"),
    [
        ("16_17", 0.027962, (1.64042, 0.90542, 2.24671)),
        ("13_11", -0.023962, (0.13418, 0.91762, 1.22719)),
    ],
)
def test_humanml3d_features(reference, name, first_turn, last_root):
    stored, benchmark = np.load(reference / "humanml3d_features.npz"), humanml3d.HUMANML3D
    joints, features, decoded = (
        stored[f"{name}_{part}"] for part in ("joints", "features", "decoded")
    )
    ours = humanml3d.encode(joints, benchmark)
    assert_allclose(humanml3d.decode(features, benchmark), decoded, atol=1e-5)
    assert_allclose(ours[1:], features[1:], atol=1e-3)
    assert (ours[:, 259:] == features[:, 259:]).all()
    assert ours[0, 0] == pytest.approx(first_turn, abs=1e-5)
    assert_allclose(
        humanml3d.decode(ours, benchmark), humanml3d.canonical(joints, benchmark)[:-1], atol=1e-4
    )
    assert_allclose(humanml3d.decode(ours, benchmark)[-1, 0], last_root, atol=1e-4)
    assert (
        np.linalg.norm(joint_positions(clip_from_positions(decoded, 20)) - decoded, axis=-1).mean()
        < 0.015
    )


def test_mdm_results_become_three_fitted_clips(reference, run):
    stored = load_npy((reference / "mdm_results.npy").read_bytes())["motion"]
    assert_allclose(stored[0, 0, :, 59], (0.098706, 0.832847, 1.412631), atol=1e-5)
    run("convert", reference / "mdm_results.npy", "-o", "r.bvh")
    for number, motion in enumerate(stored, 1):
        errors = np.linalg.norm(
            joint_positions(gambol.read(f"r_{number}.bvh")) - motion.transpose(2, 0, 1), axis=-1
        )
        assert errors.mean() < 0.015


def test_guo_evaluator(reference):
    stored, networks = (
        {k: torch.tensor(v) for k, v in np.load(reference / "guo_evaluator.npz").items()},
        GuoNetworks(263).eval(),
    )
    with torch.no_grad():
        for key, tensor in networks.state_dict().items():
            tensor.copy_(
                torch.tensor(
                    np.random.RandomState(zlib.crc32(key.encode())).normal(0, 0.03, tensor.shape)
                )
            )
        words = torch.cat([stored["word_vectors"], stored["word_classes"]], dim=-1)
        assert_allclose(
            networks.embed_motion(stored["motion"], stored["lengths"]),
            stored["motion_embedding"],
            atol=1e-5,
        )
        assert_allclose(
            networks.text_encoder(words, stored["word_lengths"]),
            stored["text_embedding"],
            atol=1e-5,
        )


def test_metrics(reference):
    stored = np.load(reference / "metrics.npz")
    texts, motions = stored["a"], stored["b"]
    assert metrics.fid(texts, motions) == pytest.approx(stored["fid"], abs=1e-6)
    assert metrics.r_precision(texts[:32], motions[:32]).tolist() == stored["r_precision"].tolist()
    assert metrics.matched_distance(texts[:32], motions[:32]) == pytest.approx(
        stored["mm_dist"], abs=1e-6
    )


def test_kid_precision_and_recall_tell_a_narrow_copy_from_a_fair_one():
    rng = np.random.default_rng(0)
    real, fair, narrow = rng.normal(size=(3, 400, 4)) * np.reshape([1, 1, 0.2], (3, 1, 1))
    assert abs(metrics.kid(fair, real, rng)) < 0.05 < metrics.kid(narrow, real, rng)
    assert min(metrics.precision_recall(fair, real)) > 0.85
    precision, recall = metrics.precision_recall(narrow, real)
    assert precision > 0.9 and recall < 0.2


def test_humanact12_classifier(reference):
    network = GruClassifier().requires_grad_(False)
    network.load_state_dict(
        torch.load(reference / "humanact12_gru.tar", map_location="cpu")["model"]
    )
    features = network(
        0.5 * torch.sin(0.1 * torch.arange(60)[None, :, None] + torch.arange(72)),
        torch.tensor([60]),
        torch.zeros(2, 1, 128),
    )
    assert_allclose(features[0, :4], (-0.9558, 0.4847, 0.5555, 0.9478), atol=1e-3)
    logits = (
        3.4199,
        4.4846,
        0.442,
        6.4806,
        -8.0493,
        -3.9441,
        -4.95,
        -1.3003,
        7.3776,
        0.9992,
        0.3159,
        -4.1716,
    )
    assert_allclose(network.linear2(features)[0], logits, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "layout", "heights"),
    [
        (("Mean.npy", "Std.npy"), "humanml3d", (0.938551, 0.153766)),
        (("t2m_mean.npy", "t2m_std.npy"), "humanml3d", (0.917516, 0.006121)),
        (("kit_mean.npy", "kit_std.npy"), "kit", (559.624886, 4.586426)),
    ],
)
def test_statistics_share_a_deviation_within_each_of_our_blocks(reference, names, layout, heights):
    mean, deviation = find_statistics([reference / "statistics"], names, LAYOUTS[layout].width, "")
    assert_allclose((mean[3], deviation[3]), heights, rtol=1e-7, atol=1e-6)
    assert_allclose(
        LAYOUTS[layout].pool_deviation(mean, deviation)[1].clip(1e-3),
        deviation.clip(1e-3),
        rtol=1e-5,
    )


def test_caption_files(reference):
    def items(name, frames):
        return caption_items(
            (reference / "humanml3d_texts" / name).read_text().splitlines(), frames, (40, 200)
        )

    assert [len(caption_tokens(item.tagged_words)) for item in items("000004.txt", 120)] == [
        22,
        22,
        22,
        15,
    ]
    assert [item.spans for item in items("000013.txt", 120)] == [[(0, 120)]] * 4
    assert not items("000004.txt", 39) and not items("000004.txt", 200)


def test_official_action_model_generates_edits_and_needs_no_smpl(reference, run):
    model = ["--model", reference / "mdm_action", "--steps", 10]
    run("generate", "--action", "walk", *model, "-o", "a.bvh")
    run("edit", "a.bvh", "--action", "jump", "--between", "1:2", *model, "-o", "b.bvh")
    before, after = gambol.read("a.bvh"), gambol.read("b.bvh")
    assert (len(before), len(before.skeleton)) == (90, 22)
    assert_allclose(after.positions[:30], before.positions[:30], atol=1e-3)
    assert "knows warm_up, walk" in run("generate", "--action", "fly", *model, fails=True)


def test_official_text_model_names_its_missing_statistics_and_then_runs(reference, run, walk):
    model = ["--model", reference / "mdm_decoder_bert", "--steps", 4]
    assert "Mean.npy and Std.npy are missing" in run("generate", "walks", *model, fails=True)
    walk.save("walk.bvh")
    run(
        "edit",
        "walk.bvh",
        "waves",
        "--part",
        "upper",
        *model,
        "--statistics",
        reference / "statistics",
        "-o",
        "b.bvh",
    )
    assert_allclose(gambol.read("b.bvh").positions[:, 14:], walk.positions[:, 14:], atol=1e-3)


def test_a_checkpoint_s_own_statistics_win_over_a_training_set_s(reference, tmp_path):
    for path in (
        *(reference / "mdm_encoder_clip").iterdir(),
        *(reference / "statistics").iterdir(),
    ):
        shutil.copyfile(path, tmp_path / path.name)
    assert open_model(tmp_path, statistics=(np.zeros(263), np.ones(263))).mean[3] == pytest.approx(
        0.938551
    )


def test_clip_models_cut_the_prompt_as_mdm_does_and_say_so(
    reference, tmp_path, monkeypatch, caplog
):
    import transformers

    letters = "abcdefghijklmnopqrstuvwxyz"
    vocabulary = {
        token: index
        for index, token in enumerate(
            [*letters, *(f"{c}</w>" for c in letters), "<|startoftext|>", "<|endoftext|>"]
        )
    }
    transformers.CLIPTokenizer(vocabulary, []).save_pretrained(tmp_path)
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config = transformers.CLIPTextConfig(vocab_size=54, bos_token_id=52, eos_token_id=53, **sizes)
    transformers.CLIPTextModelWithProjection(config).save_pretrained(tmp_path)
    monkeypatch.setenv("GAMBOL_CLIP", str(tmp_path))
    model = gambol.load(reference / "mdm_encoder_clip", statistics=reference / "statistics")
    kept = " ".join(letters[:20])
    whole, cut, other = (
        model.generate(prompt, seed=0, steps=2, seconds=1).positions
        for prompt in (kept + " x y", kept, "z")
    )
    assert "dropped: x y" in caplog.text
    assert (whole == cut).all() and (whole != other).any()


@pytest.mark.parametrize(
    ("args", "named"),
    [
        ({"pred_len": 40}, "DiP"),
        ({"arch": "unet"}, "unet"),
        ({"dataset": "amass"}, "amass"),
        ({"text_encoder_type": "bert"}, "trans_dec"),
    ],
)
def test_unsupported_variants_are_refused_by_name(args, named):
    with pytest.raises(GambolError, match=named):
        method_of(args)


def test_an_official_gru_checkpoint_loads_and_one_with_code_does_not(reference, tmp_path):
    folder = shutil.copytree(
        reference / "mdm_action", tmp_path / "gru", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    args, path = json.loads((folder / "args.json").read_text()), folder / "model000000001.pt"
    (folder / "args.json").write_text(json.dumps(args | {"arch": "gru", "unconstrained": True}))
    state = {
        key: value
        for key, value in torch.load(path).items()
        if not key.startswith(("seqTrans", "embed_action"))
    }
    state |= {f"gru.{key}": value for key, value in torch.nn.GRU(32, 32, 2).state_dict().items()}
    torch.save(state | {"input_process.poseEmbedding.weight": torch.zeros(32, 182)}, path)
    assert len(gambol.load(folder).generate(steps=2, seconds=2)) == 60
    torch.save({"model": print}, path)
    with pytest.raises(GambolError, match="refused"):
        gambol.load(folder)

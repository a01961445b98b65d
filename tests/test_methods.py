"""The parts of MDM, STGMD and TACD that have known answers but no fixture."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gambol import GambolError
from gambol.diffusion import sampling
from gambol.diffusion.processes import Diffusion, Flow
from gambol.evaluation.batched import sample_batch
from gambol.features import LAYOUTS, NATIVE
from gambol.features.outline import outline
from gambol.generation.sampler import OnnxNetwork, Sampler
from gambol.method import Method
from gambol.modelfile import ModelFile
from gambol.motion.body import BODY
from gambol.motion.clip import Clip
from gambol.networks import build_network
from gambol.networks.stgmd import node_channels
from gambol.text import Encoded
from gambol.training import imagined
from gambol.training.batches import Batches
from gambol.training.config import Training
from gambol.training.dataset import RULE_SOURCE, Item
from gambol.training.denoising import draw_noise, predict
from gambol.training.losses import MotionLoss
from gambol.training.optimisers import make_optimisers
from gambol.training.previews import TorchBackend
from gambol.training.tacd import Tacd, schedule

SMALL = Method(width=32, layers=2, feed_forward=32, graph_width=8, dropout=0.0, max_frames=40)
VARIANTS = {
    "encoder": {},
    "decoder": {"architecture": "decoder"},
    "decoder with token": {
        "architecture": "decoder",
        "decoder_token": "time+condition",
        "frames_per_token": 2,
    },
    "gru": {"architecture": "gru"},
    "stgmd": {"architecture": "stgmd"},
    "stgmd without pooling": {
        "architecture": "stgmd",
        "graph_pooling": False,
        "frames_per_token": 4,
    },
    "fast": {"architecture": "fast", "frames_per_token": 4},
    "fast with an outline": {"architecture": "fast", "frames_per_token": 4, "outline": True},
    "fast with an attention-only layer": {
        "architecture": "fast",
        "frames_per_token": 4,
        "attention_only_layers": (0,),
    },
}


def random_model(method):
    torch.manual_seed(0)
    network, width = build_network(method).eval(), LAYOUTS[method.features].width
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    weights = {name: tensor.numpy() for name, tensor in network.state_dict().items()}
    return ModelFile(
        method, np.zeros(width, np.float32), np.ones(width, np.float32), weights
    ), network


@pytest.mark.parametrize("variant", VARIANTS)
def test_padding_changes_nothing_and_onnx_agrees_at_other_lengths(variant):
    model, network = random_model(replace(SMALL, **VARIANTS[variant]))
    noisy, vectors, ids = (
        torch.randn(1, 28, model.sample_width),
        torch.randn(1, 9, 384),
        torch.ones(1, 9, dtype=torch.int64),
    )
    known = torch.zeros_like(noisy, dtype=torch.bool)
    with torch.no_grad():
        padded = network(
            noisy,
            torch.tensor([0.5]),
            vectors,
            ids,
            known,
            torch.arange(9)[None] < 7,
            torch.arange(28)[None] < 20,
        )
    inputs = (
        Encoded(vectors[0, :7].numpy(), ids[0, :7].numpy()),
        known[0, :20].numpy(),
        np.ones(20, bool),
    )
    plain, exported = (
        backend.denoiser(*inputs)(noisy[0, :20].numpy(), 0.5)
        for backend in (TorchBackend(network), OnnxNetwork(model))
    )
    compared = 18 if "fast" in variant else 20  # its last frames fade into the next token
    assert_allclose(padded[0, :compared], plain[:compared], atol=2e-4)
    assert_allclose(exported, plain, atol=2e-4)


def test_an_attention_only_layer_is_a_whole_one_whose_feed_forward_part_adds_nothing():
    method = replace(SMALL, **VARIANTS["fast"])
    model, whole = random_model(method)
    for parameter in whole.blocks[0].narrow.parameters():
        torch.nn.init.zeros_(parameter)
    kept_rows = np.r_[: 2 * method.width, 4 * method.width : 10 * method.width]
    weights = {
        name: array[kept_rows] if name.startswith("modulate.") else array
        for name, array in model.weights.items()
        if not name.startswith(("blocks.0.widen", "blocks.0.narrow"))
    }
    cut = build_network(replace(method, attention_only_layers=(0,)), weights).eval()
    noisy = torch.randn(1, 28, model.sample_width)
    words = torch.randn(1, 9, 384), torch.ones(1, 9, dtype=torch.int64)
    inputs = noisy, torch.tensor([0.5]), *words, noisy > 9, None, None
    torch.testing.assert_close(cut(*inputs), whole(*inputs))


@pytest.mark.parametrize("fast_bf16", [False, True])
def test_muon_multiplies_in_bfloat16_only_where_that_is_fast(monkeypatch, fast_bf16):
    monkeypatch.setattr("gambol.training.optimisers.has_fast_bf16", lambda device: fast_bf16)
    torch.manual_seed(0)
    network = torch.nn.ModuleDict({"block": torch.nn.Linear(8, 16)})
    weight, gradient = network["block"].weight, torch.randn(16, 8)
    twin = torch.nn.Parameter(weight.detach().clone())
    weight.grad, twin.grad = gradient.clone(), gradient.clone()
    torch.optim.Muon([twin], 0.1, weight_decay=0, adjust_lr_fn="match_rms_adamw").step()

    kinds, addmm = set(), torch.addmm

    def watched(*matrices, **factors):
        kinds.add(matrices[0].dtype)
        return addmm(*matrices, **factors)

    monkeypatch.setattr(torch, "addmm", watched)
    make_optimisers(network, Training(optimiser="muon", learning_rate=0.1))[0].step()
    assert kinds == {torch.bfloat16 if fast_bf16 else torch.float32}
    torch.testing.assert_close(weight, twin, atol=2e-3, rtol=0)


def test_sampling_in_a_torch_batch_gives_what_sampling_alone_does():
    model, network = random_model(replace(SMALL, architecture="decoder", sampler="ddim", steps=3))
    sampler = Sampler(model, TorchBackend(network))
    conditions = [Encoded(np.ones((n, 384), np.float32), np.ones(n, np.int64)) for n in (3, 6)]
    together = sample_batch(sampler, network, conditions, [12, 20], np.random.default_rng(0))
    assert_allclose(
        together[0], sampler.sample(conditions[0], 12, np.random.default_rng(0)), atol=1e-3
    )


def test_the_outline_totals_turns_and_jumps_and_mirrors_only_the_turn():
    standing = NATIVE.encode(
        replace(
            Clip.from_world(
                BODY, 20, np.tile(np.eye(3), (60, 22, 1, 1)), np.tile(BODY.offsets[0], (60, 1))
            ),
            contacts=np.ones((60, 2, 2), bool),
        )
    )
    moving, heights = standing.copy(), NATIVE.channels("height")
    heights[NATIVE.slices["positions"]][1::3] = True
    moving[10:30, 0] = np.pi / 2 / 20
    for start in (12, 40):
        moving[start : start + 6, heights] += 0.3
    assert not outline(standing).any()
    totals = 3 * np.sinh(outline(np.stack([moving, NATIVE.mirror(moving)]))[:, -1] / 9)
    assert_allclose(totals, [[np.pi / 2, 2, 0, 0, 0], [-np.pi / 2, 2, 0, 0, 0]], atol=1e-4)


def test_guidance_can_spare_channels():
    guided = sampling.guided(lambda x, _: x + 1, lambda x, _: x, 3, spared=slice(2, 3))
    assert guided(np.zeros((1, 4)), 0).tolist() == [[3, 3, 1, 3]]


def test_stgmd_uses_each_feature_once_and_pools_22_11_6():
    layout = LAYOUTS["humanml3d"]
    channels = node_channels(layout)
    assert channels.shape == (22, 13) and sorted(channels[channels < 263]) == list(range(263))
    unet, sizes = build_network(replace(SMALL, architecture="stgmd", features="humanml3d")).unet, []
    for block in unet.blocks:
        block.register_forward_hook(lambda _, inputs, output: sizes.append(output.shape[2]))
    unet(torch.randn(2, 8, 263), None)
    assert sizes == [22, 11, 6, 11, 22]
    assert build_network(replace(SMALL, architecture="stgmd", graph_unet=False)).unet is None


@pytest.mark.parametrize(
    ("process", "options"),
    [
        (Flow(), {}),
        (Diffusion("cosine", 1000), {}),
        (Diffusion("linear", 1000), {"ancestral": True}),
        (Diffusion("cosine", 1000), {"ancestral": True, "beta_variance": True}),
    ],
)
def test_samplers_recover_a_gaussian_from_its_exact_denoiser_without_clipping(process, options):
    mean, deviation, rng = 5.0, 2.0, np.random.default_rng(0)

    def exact(noisy, time):
        signal, noise = process.levels(np.array(time))
        return mean + signal * deviation**2 / ((signal * deviation) ** 2 + noise**2) * (
            noisy - signal * mean
        )

    samples = sampling.sample(
        exact, process, process.grid(250), lambda: rng.standard_normal(20_000), **options
    )
    assert (samples.mean(), samples.std()) == pytest.approx((mean, deviation), abs=0.06)


def test_guidance_is_refused_without_condition_dropout():
    model, network = random_model(replace(SMALL, condition_dropout=0.0))
    with pytest.raises(GambolError, match="without condition dropout"):
        Sampler(model, TorchBackend(network), guidance=2.5)


@pytest.mark.parametrize("contacts", ["label", "speed"])
def test_the_foot_loss_counts_sliding_only_while_planted(model, contacts):
    truth = torch.tensor(
        NATIVE.encode(model.generate("a person stands still", seconds=2, fps=20, seed=0))
    )[None]
    loss = MotionLoss(
        random_model(SMALL)[0],
        Training(foot_weight=1.0, foot_contacts=contacts),
        torch.device("cpu"),
    )
    sliding = truth.clone()
    sliding[..., 2] += 0.1
    assert (
        loss(sliding, truth, None) - loss.distance(sliding, truth, None)
    ).item() == pytest.approx(0.1**2 / 3, rel=0.1)
    sliding[..., NATIVE.slices["contacts"]] = 0
    assert loss(sliding, sliding, None) == 0


@pytest.mark.parametrize(
    ("caption", "source", "sides"),
    [
        ("turns around", RULE_SOURCE, {1}),
        ("turns around to the right", RULE_SOURCE, {-1, 1}),
        ("turns around", "", {-1, 1}),
    ],
)
def test_a_rule_captions_half_turn_goes_left_unless_it_names_a_side(caption, source, sides):
    model = random_model(SMALL)[0]
    features = np.zeros((40, NATIVE.width), np.float32)
    features[:, NATIVE.slices["turn"]] = -np.pi / 40
    dataset = replace(
        imagined.prompts_only(model, [caption]),
        features=features,
        items=[Item([(0, 40)], caption, source=source)],
    )
    batches = Batches(dataset, "train", model, Training(batch_size=16, mirror=True, rule_share=0.5))
    turns = batches.draw(np.random.default_rng(0)).motion[:, 1, 0]
    assert set(turns.sign().tolist()) == sides


def test_tacd_grids_and_coefficients():
    margin, uncapped, endpoint, capped = (
        schedule(Flow(), 8, 2, form) for form in ("margin", "uncapped", "endpoint", "capped")
    )
    assert_allclose(margin.query_times[-1], (0.90625, 0.9375))
    assert margin.coefficients.max() == capped.coefficients.max() == 256
    assert_allclose(uncapped.query_times[-1], (0.937, 0.999))
    assert_allclose(np.sort(uncapped.coefficients, axis=None)[-2:], (251.95, 1e6), rtol=1e-4)
    assert (endpoint.weights == 1 / 16).all()
    midpoints = schedule(Flow(), 2, 1, "endpoint", shift=0.5).query_times
    assert_allclose(midpoints, [[0.25], [0.75]], atol=1e-3)
    diffusion = schedule(Diffusion("cosine", 1000), 4, 2, "margin", (1, 2, 3, 4))
    assert diffusion.grid.tolist() == [999, 749, 499, 249, -1]
    assert diffusion.query_times.tolist() == [[874, 749], [624, 499], [374, 249], [124, 0]]
    assert diffusion.weights[:, 0].tolist() == [0.5, 1, 1.5, 2]


def test_tacd_loss_is_the_velocity_residual_and_only_the_student_gets_gradients():
    method = replace(SMALL, process="flow", sampler="ddim", steps=2, guidance=1.0, student="folded")
    (model, student), teacher = random_model(method), random_model(method)[1]
    batches = Batches(
        imagined.prompts_only(model, ["walks", "jumps up"]), "train", model, Training(batch_size=3)
    )
    objective = Tacd(model, teacher, Training(), [(batches, 1.0)])
    loss, count = objective.loss(student, np.random.default_rng(0), slice(None))
    loss.backward()
    assert all(parameter.grad is not None for parameter in student.parameters())
    assert all(parameter.grad is None for parameter in objective.state.parameters())

    rng = np.random.default_rng(0)
    rng.choice(1, p=[1.0])
    batch = batches.draw(rng)
    state, expected = draw_noise(rng, batch.motion.shape), 0
    for start, queries in ((0, (0.25, 0.5)), (0.5, (0.625, 0.75))):
        held = predict(teacher, state, torch.full((count,), start), batch)
        for s in queries:
            on_path = ((1 - s) * state + (s - start) * held) / (1 - start)
            residual = (held - predict(teacher, on_path, torch.full((count,), s), batch)) / (1 - s)
            expected += residual.square().mean(dim=(1, 2)).sum() / 4
        state = state + (held - state) / (1 - start) / 2
    assert loss.item() == pytest.approx(expected.item(), rel=1e-4)

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gambol.features import NATIVE
from gambol.features.outline import outline
from gambol.models import open_model
from gambol.training.batches import Batches
from gambol.training.config import Training
from gambol.training.dataset import Dataset
from gambol.training.grounding import Grounding
from gambol.training.losses import MotionLoss


@pytest.fixture(scope="module", params=["buckets", "padded"])
def drawn(request, training_set):
    model = open_model("default")
    training = Training(batch_size=24, batching=request.param, rule_share=0.7)
    batches = Batches(Dataset.load(training_set), "train", model, training)
    return model, batches.draw(np.random.default_rng(0))


def grounding(model, **weights):
    training = Training(**weights)
    return Grounding(MotionLoss(model, training, torch.device("cpu")), training)


def loss_of(drawn, change, **weights):
    """For a student that gives back the batch's own motion, changed."""
    model, batch = drawn
    features = model.to_features(batch.motion.numpy())
    change(features)
    predictions = torch.tensor(model.to_sample(features))[None]
    return float(grounding(model, **weights)(predictions, batch))


def turn_further(features):
    features[..., NATIVE.slices["turn"]] += 0.02


def freeze(features):
    features[:] = features[:, :1]


def jitter(features):
    features[:, ::2, NATIVE.slices["rotations"]] += 0.02


def lock_elbows(features):
    forearms, arms = (
        NATIVE.channels("rotations", joints=(f"Left{part}", f"Right{part}"))
        for part in ("ForeArm", "Arm")
    )
    features[..., forearms] = features[..., arms]


def skate(features):
    features[..., NATIVE.slices["travel"]] += 0.05


def hover(features):
    features[..., NATIVE.slices["height"]] += 0.2


@pytest.mark.parametrize(
    ("change", "weight"),
    [
        (turn_further, "amount_weight"),
        (freeze, "manner_weight"),
        (jitter, "manner_weight"),
        (lock_elbows, "manner_weight"),
        (hover, "manner_weight"),
        (skate, "manner_weight"),
    ],
)
def test_real_motion_costs_little_and_each_fault_much(drawn, change, weight):
    assert loss_of(drawn, change, **{weight: 1}) > 10 * loss_of(drawn, len, **{weight: 1}) + 1


def test_only_rule_captions_say_how_far_to_turn(drawn):
    model, batch = drawn
    assert batch.ruled.any() and not batch.ruled.all()
    written = batch._replace(ruled=torch.zeros_like(batch.ruled))
    dropped = batch._replace(prompted=torch.zeros_like(batch.ruled))
    assert loss_of((model, written), turn_further, amount_weight=1) == 0
    assert loss_of((model, dropped), freeze, amount_weight=1, manner_weight=1) == 0


def test_an_unconditional_model_has_no_caption_to_be_held_to(drawn, training_set):
    model = replace(drawn[0], method=replace(drawn[0].method, condition="none"))
    batches = Batches(Dataset.load(training_set), "train", model, Training(batch_size=8))
    assert not batches.draw(np.random.default_rng(0)).prompted.any()


def test_a_frozen_sample_has_finite_gradients(drawn):
    model, batch = drawn
    predictions = torch.zeros(2, *batch.motion.shape, requires_grad=True)
    grounding(model, amount_weight=1, manner_weight=1)(predictions, batch).backward()
    assert predictions.grad.isfinite().all() and predictions.grad.any()


def test_torch_totals_the_decoded_poses_as_numpy_does_the_stored_positions(training_set):
    features = np.array(Dataset.load(training_set).features[:2000])
    unplaced = np.where(NATIVE.channels("positions"), 0, features)
    decoded = NATIVE.as_decoded(torch.tensor(unplaced))
    assert_allclose(decoded, features, atol=1e-3)
    assert_allclose(outline(decoded), outline(features), atol=0.02)

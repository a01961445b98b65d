from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from gambol.features import LAYOUTS, NATIVE
from gambol.motion import rotations as r
from gambol.motion.blending import spread
from gambol.motion.body import BODY, JOINT, opposite
from gambol.motion.fitting import fit_clip
from gambol.motion.heading import at_origin
from gambol.motion.humanoid import OURS
from gambol.motion.ik import limb_joints, reach
from gambol.motion.signals import interpolate, smooth

seeds = st.integers(0, 10_000)


def awkward_rotations(seed):
    """Random ones, and the half turns and gimbal locks that break naive formulas."""
    special = Rotation.from_euler(
        "ZXY", [(0, 0, 0), (180, 0, 0), (0, 180, 0), (30, 90, 50), (70, -90, 10)], degrees=True
    )
    return Rotation.concatenate([Rotation.random(20, rng=seed), special])


@given(seeds)
def test_conversions_agree_with_scipy(seed):
    rotations = awkward_rotations(seed)
    matrices = rotations.as_matrix()
    assert_allclose(r.from_quaternions(rotations.as_quat()), matrices, atol=1e-9)
    assert_allclose(r.from_rotation_vectors(rotations.as_rotvec()), matrices, atol=1e-9)
    assert_allclose(r.from_6d(r.to_6d(matrices)), matrices, atol=1e-9)
    assert_allclose(Rotation.from_quat(r.to_quaternions(matrices)).as_matrix(), matrices, atol=1e-9)
    assert_allclose(
        Rotation.from_rotvec(r.to_rotation_vectors(matrices)).as_matrix(), matrices, atol=1e-9
    )
    assert_allclose(
        Rotation.from_euler("ZXY", r.to_euler_zxy(matrices)).as_matrix(), matrices, atol=1e-7
    )


@given(seeds)
def test_between_takes_one_direction_to_the_other_even_if_opposite(seed):
    start, end = r.unit(np.random.default_rng(seed).normal(size=(2, 10, 3)))
    end[0], end[1] = -start[0], start[1]
    assert_allclose(r.rotate(r.between(start, end), start), end, atol=1e-6)


def test_interpolation_follows_a_curve_that_straight_lines_would_kink():
    frames = np.linspace(3, 20, 90)
    assert_allclose(interpolate(np.sin(np.arange(24) / 2), frames), np.sin(frames / 2), atol=2e-4)
    assert_allclose(interpolate(np.arange(6.0), np.array([0, 0.5, 5.5])), [0, 0.5, 5.5], atol=1e-9)


@given(seeds, st.integers(1, 40))
def test_smoothing_agrees_with_scipy(seed, frames):
    values = np.random.default_rng(seed).normal(size=(frames, 2, 3))
    assert_allclose(
        smooth(values, 2, 4), gaussian_filter1d(values, 2, axis=0, mode="nearest"), atol=1e-9
    )


def test_spreading_keeps_value_and_slope_at_the_edge_and_fades_out():
    differences, known = np.arange(60.0), np.arange(60) < 10
    result = spread(differences, known, fps=100, fade_s=0.4)
    assert_allclose(result[:11], differences[:11], atol=0.1)
    assert not result[50:].any()


def test_resampling_there_and_back_keeps_the_motion(walk):
    assert len(walk.resampled(120)) == 4 * len(walk)
    assert_allclose(walk.resampled(120).resampled(30).positions, walk.positions, atol=1e-4)


@given(seed=seeds)
def test_ik_meets_reachable_goals_without_stretching(walk, seed):
    joints, world = limb_joints(OURS, "leg", walk.positions), walk.world_rotations.copy()
    goals = joints[2] + np.random.default_rng(seed).uniform(
        [-0.1, 0.15, -0.1], [0.1, 0.3, 0.1], (len(walk), 2, 3)
    )
    reach(OURS, "leg", world, joints, goals)
    assert_allclose(
        limb_joints(OURS, "leg", replace(walk, world_rotations=world).positions)[2],
        goals,
        atol=1e-4,
    )


@pytest.mark.parametrize("heading", [0, 90, 180, 250])
def test_fitting_recovers_positions_at_any_heading_without_flips(walk, heading):
    turned = walk.turned(r.about_axis(1, np.radians(heading)))
    fitted = fit_clip(turned.positions, walk.fps)
    assert np.linalg.norm(fitted.positions - turned.positions, axis=-1).mean() < 0.008
    steps = r.to_rotation_vectors(r.inverse(fitted.rotations[:-1]) @ fitted.rotations[1:])
    assert np.degrees(r.length(steps).max()) < 30


def test_native_features_decode_to_the_clip(walk):
    clip = at_origin(walk.resampled(20))
    features = NATIVE.encode(clip)
    assert_allclose(NATIVE.decode(features, 20).positions, clip.positions, atol=1e-4)
    mirrored = NATIVE.decode(NATIVE.mirror(features), 20).positions[
        :, [JOINT[opposite(name)] for name in BODY.names]
    ]
    assert_allclose(mirrored * [-1, 1, 1], clip.positions, atol=1e-4)


@pytest.mark.parametrize("name", LAYOUTS)
def test_kinematics_give_the_same_in_numpy_and_torch_and_carry_gradients(walk, name):
    import torch

    layout = LAYOUTS[name]
    features = layout.encode(walk.resampled(layout.fps))
    tensor = torch.tensor(features[None], requires_grad=True)
    positions = layout.joint_positions(tensor)
    positions.square().sum().backward()
    assert_allclose(positions[0].detach(), layout.joint_positions(features), atol=1e-4)
    assert tensor.grad.isfinite().all() and tensor.grad.any()
    travelled = np.linalg.norm(layout.decode(features, 30).positions[-1, 0, ::2])
    assert travelled == pytest.approx(np.linalg.norm(walk.positions[-1, 0, ::2]), rel=0.08)

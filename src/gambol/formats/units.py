"""Brings a file that states neither its unit nor its up axis to metres with Y up."""

from dataclasses import replace

import numpy as np

from gambol.errors import GambolError
from gambol.formats.options import ReadOptions
from gambol.motion.clip import Clip
from gambol.motion.humanoid import Humanoid
from gambol.motion.rotations import IDENTITY, about_axis, inverse, unit

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "dm": 0.1, "in": 0.0254, "cmu": 0.0254 / 0.45}
# Leg lengths, in metres, for which a unit is believed. The rarer units must give an adult.
_LEG_RANGE_M = {"m": (0.2, 2.5), "cm": (0.45, 2.5), "mm": (0.45, 2.5)}
_ADULT_LEG_M = (0.65, 1.05)
Z_UP_TO_Y_UP = np.round(about_axis(0, -np.pi / 2))


def _guess_unit(rig: Humanoid) -> str:
    for name, metres in METRES_PER_UNIT.items():
        shortest, longest = _LEG_RANGE_M.get(name, _ADULT_LEG_M)
        if shortest <= rig.leg_length_m * metres <= longest:
            return name
    raise GambolError(
        f"the unit is unclear, as the legs are {rig.leg_length_m:.3g} units long; "
        f"give --unit {'|'.join(METRES_PER_UNIT)}"
    )


def _guess_up(clip: Clip, rig: Humanoid) -> str:
    positions = clip[:: max(1, len(clip) // 100)].positions
    feet = positions[:, rig.pair("Foot")].mean(axis=1)
    upright = unit(positions[:, rig.pair("Arm")].mean(axis=1) - feet).mean(axis=0)
    if upright[1] > 0.5:
        return "y"
    # Lying in a Y-up world looks like standing in a Z-up one; the floor tells them apart.
    on_floor = abs(np.median(positions[:, list(rig.joints.values())].min(axis=1), axis=0))
    y_floor, z_floor = on_floor[1:] < 0.3 * rig.leg_length_m
    if y_floor != z_floor:
        return "y" if y_floor else "z"
    return "z" if rig.rest_facing[2, 1] > 0.7 or (upright[2] > 0.9 and not y_floor) else "y"


def up_axis(options: ReadOptions) -> str | None:
    up = options.up and options.up.lower()
    if up not in (None, "y", "z"):
        raise GambolError(f"the up axis must be y or z, not {up!r}")
    return up


def standardise(clip: Clip, options: ReadOptions) -> Clip:
    """Whichever of the unit and the up axis is not given is judged from the body."""
    unit_name, up = options.unit and options.unit.lower(), up_axis(options)
    if unit_name not in (None, *METRES_PER_UNIT):
        raise GambolError(f"unknown unit {unit_name!r}; use one of {', '.join(METRES_PER_UNIT)}")
    try:
        rig = Humanoid(clip.skeleton, options.bones)
    except GambolError:  # not a body, so there is nothing to judge by
        unit_name, rests_upright = unit_name or "cm", False
    else:
        unit_name, up = unit_name or _guess_unit(rig), up or _guess_up(clip, rig)
        # It could be a small body in centimetres.
        if not options.unit and unit_name not in _LEG_RANGE_M:
            clip = replace(clip, info={"guessed_unit": unit_name})
        rests_upright = rig.rest_facing[1, 1] > 0.7
    if unit_name != "m":
        metres = np.float32(METRES_PER_UNIT[unit_name])
        skeleton = clip.skeleton.transformed(IDENTITY * metres)
        clip = replace(clip, skeleton=skeleton, translations=clip.translations * metres)
    if up != "z" or rests_upright:
        return clip.turned(Z_UP_TO_Y_UP) if up == "z" else clip
    return replace(
        clip,
        skeleton=clip.skeleton.transformed(Z_UP_TO_Y_UP),
        world_rotations=Z_UP_TO_Y_UP @ clip.world_rotations @ inverse(Z_UP_TO_Y_UP),
        translations=clip.translations @ inverse(Z_UP_TO_Y_UP),
    )

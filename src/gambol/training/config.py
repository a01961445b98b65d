"""Training settings, and how presets, TOML files and overrides combine."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from gambol.errors import GambolError
from gambol.method import Method
from gambol.settings import setting_names
from gambol.tables import read_text

PRESETS = ("fast", "mdm", "stgmd")


@dataclass(frozen=True)
class Training:
    seed: int = 0
    batch_size: int = 64  # over all processes; with buckets, of clips half the longest
    batching: Literal["padded", "buckets"] = "padded"
    mirror: bool = True
    rule_share: float = 0.0  # of the samples that have rule captions
    mask_share: float = 0.0  # of the samples in which some values are known
    replay_share: float = 0.0  # of the samples that the starting model makes, against forgetting

    optimiser: Literal["adamw", "muon"] = "adamw"
    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    gradient_clip: float = 0.0  # 0 is none
    ema: float = 0.9999
    warmup_updates: int = 0
    updates: int = 0  # stop here; 0 is never
    cooldown_updates: int = 0  # the rate falls to 0 over this many updates before `updates`

    root_weight: float = 1.0
    path_weight: float = 0.0
    position_weight: float = 0.0
    velocity_weight: float = 0.0
    foot_weight: float = 0.0
    foot_contacts: Literal["label", "speed"] = "label"

    # TACD
    tacd_form: Literal["margin", "uncapped", "endpoint", "capped"] = "margin"
    queries: int = 2
    query_shift: float = 0.0  # of their spacing, towards the start of the segment
    segment_weights: tuple[float, ...] = ()  # equal if empty
    rollout_ema: float = 0.99
    amount_weight: float = 0.0
    manner_weight: float = 0.0

    mixed_precision: Literal["auto", "no", "bf16"] = "auto"
    compile: bool = False
    checkpoint_minutes: float = 5.0

    def __post_init__(self) -> None:
        if not self.batch_size or not self.queries:
            raise GambolError("batch_size and queries must be above 0")
        for name in (
            "rule_share",
            "mask_share",
            "replay_share",
            "ema",
            "rollout_ema",
            "query_shift",
        ):
            if getattr(self, name) > 1:
                raise GambolError(f"the setting {name} is at most 1")


def preset_values(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"presets/{name}.toml").read_text("utf-8"))


def chosen_values(config: Path | None, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """What the user set: a TOML file's values, then the overrides."""
    try:
        values = {**(tomllib.loads(read_text(config)) if config else {}), **(overrides or {})}
    except tomllib.TOMLDecodeError as error:
        raise GambolError(f"{config} is not valid TOML: {error}") from None
    names = setting_names(Method) | setting_names(Training)
    for unknown in sorted(set(values) - names):
        if isinstance(values[unknown], dict):
            raise GambolError(f"settings go at the top level, not under [{unknown}]")
        near = get_close_matches(unknown, names) or sorted(names)
        raise GambolError(f"unknown setting {unknown!r}; use one of {', '.join(near)}")
    return values


def as_toml(values: Mapping[str, Any]) -> str:
    """JSON spells numbers, text and lists as TOML does."""
    return "".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()
    )

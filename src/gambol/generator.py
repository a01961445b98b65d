"""The public API: load a model, then generate or edit clips."""

import math
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, overload

from gambol import formats
from gambol.duration import predict_seconds
from gambol.errors import GambolError
from gambol.features import layout_named
from gambol.files import PathLike
from gambol.formats.constraints import parse_constraints
from gambol.generation.directing import Direction, check_seconds, direct
from gambol.generation.editing import Edit, apply_edit
from gambol.generation.sampler import Backend, OnnxNetwork, Sampler, refusal
from gambol.modelfile import ModelFile
from gambol.models import Statistics, open_model, teacher_of
from gambol.motion import constraints as limits
from gambol.motion import cycles
from gambol.motion.body import PARTS
from gambol.motion.clip import Clip, check_size
from gambol.motion.humanoid import OURS, Humanoid
from gambol.motion.retarget import retarget as retarget_between
from gambol.tables import read_json
from gambol.text import Encoded, text_encoder

DEFAULT_FPS = 30
MAX_COUNT = 10_000
_USUAL_SECONDS = 6.0  # for a model that cannot tell how long a prompt takes

Rig = Humanoid | PathLike
Bones = Mapping[str, str] | None


def load(name: PathLike = "default", *, statistics: Statistics = None) -> Model:
    """The shipped model, its "teacher", a run folder, a model file or an official MDM folder."""
    return Model(
        open_model(name, weights=False, statistics=statistics),
        teacher_of(name),
    )


def _as_rig(rig: Rig, bones: Bones) -> Humanoid:
    return (
        rig
        if isinstance(rig, Humanoid)
        else formats.read_rig(rig, formats.ReadOptions(bones=bones))
    )


def retarget(
    clip: Clip, rig: Rig = OURS, *, bones: Bones = None, source_bones: Bones = None
) -> Clip:
    """The clip on a character or skeleton (by default ours), with its feet planted on y = 0."""
    try:
        source = Humanoid(clip.skeleton, source_bones, clip)
    except GambolError as error:
        raise GambolError("the input: " + str(error).replace("--bones", "--source-bones")) from None
    return retarget_between(clip, source, _as_rig(rig, bones))


def check_count(count: int) -> None:
    if not 1 <= count <= MAX_COUNT:
        raise GambolError(f"the count must be from 1 to {MAX_COUNT}, not {count}")


def choose_seed(seed: int | None = None) -> int:
    if seed is None:
        return secrets.randbelow(1_000_000)
    if not isinstance(seed, Integral) or seed < 0:
        raise GambolError(f"the seed must be a whole number, 0 or more, not {seed!r}")
    return int(seed)


class Model:
    def __init__(
        self, file: ModelFile, fallback: Path | None = None, backend: Backend | None = None
    ) -> None:
        """`fallback` is the model to use for settings that this one cannot honour."""
        self.file, self.method, self._fallback_name = file, file.method, fallback
        self._network = backend or OnnxNetwork(file)

    @cached_property
    def _fallback(self) -> Model | None:
        return load(self._fallback_name) if self._fallback_name else None

    def sampler(self, steps: int | None = None, guidance: float | None = None) -> Sampler:
        if refusal(self.method, steps, guidance) and self._fallback:
            return self._fallback.sampler(steps, guidance)
        return Sampler(self.file, self._network, steps, guidance)

    def condition(
        self, prompt: str | None = None, action: str | int | None = None
    ) -> Encoded | None:
        """What the network is given for a prompt or an action; None for neither."""
        method, prompt = self.method, (prompt or "").strip()
        if method.condition == "action":
            wanted = prompt if action is None else str(action)
            names = [name.lower().replace("_", " ").replace("-", " ") for name in method.actions]
            name = wanted.lower().replace("_", " ").replace("-", " ")
            if name in names or (name.isdecimal() and int(name) < len(names)):
                return Encoded.of_id(
                    1 + (names.index(name) if name in names else int(name)), method.text_width
                )
            if wanted:
                raise GambolError(
                    f"unknown action {wanted!r}; this model knows {', '.join(method.actions)}"
                )
        elif action is not None:
            raise GambolError("this model was not trained on action classes, so it takes no action")
        elif prompt and method.condition == "none":
            raise GambolError("this model was trained without a condition, so it takes no prompt")
        return (
            text_encoder(method.text_encoder)(prompt)
            if prompt and method.condition == "text"
            else None
        )

    def _natural_seconds(self, condition: Encoded | None) -> float:
        longest = self.method.max_frames / layout_named(self.method.features).fps
        if condition is None or not self.file.duration.size:
            return min(_USUAL_SECONDS, longest)
        return predict_seconds(self.file.duration, condition, longest)

    @overload
    def generate(
        self, prompt: str | Sequence[str] | None = None, *, count: int, **options: Any
    ) -> list[Clip]: ...
    @overload
    def generate(self, prompt: str | Sequence[str] | None = None, **options: Any) -> Clip: ...

    def generate(  # type: ignore[misc]
        self,
        prompt: str | Sequence[str] | None = None,
        *,
        seconds: float | Sequence[float] | None = None,
        seed: int | Sequence[int] | None = None,
        count: int | None = None,
        fps: float = DEFAULT_FPS,
        steps: int | None = None,
        guidance: float | None = None,
        action: str | int | None = None,
        raw: bool = False,
        loop: bool = False,
        in_place: bool = False,
        root_motion: bool = False,
        path: Sequence[Sequence[float]] | None = None,
        constraints: limits.Constraints | Sequence[Mapping[str, Any]] | PathLike | None = None,
        rig: Rig | None = None,
        bones: Bones = None,
    ) -> Clip | list[Clip]:
        """A clip for a prompt, or for several in turn; with `count`, a list made from seeds in
        a row.

        `seconds` and `seed` may be one value or one for each prompt. docs/api.md has the rest.
        """
        prompts = [prompt or ""] if prompt is None or isinstance(prompt, str) else list(prompt)
        check_count(1 if count is None else count)
        check_size(1, 1, fps)
        sampler, humanoid = (
            self.sampler(steps, guidance),
            None if rig is None else _as_rig(rig, bones),
        )
        demands = _constraints(constraints, path, humanoid or OURS, fps)
        conditions = [self.condition(text, action) for text in prompts or [""]]
        if seconds is None:
            lengths = [self._natural_seconds(condition) for condition in conditions]
            lengths[-1] += max(demands.last_time + 1 / fps - sum(lengths), 0)
        elif isinstance(seconds, Real | int | float):
            lengths = [float(seconds) / len(conditions)] * len(conditions)
        else:
            lengths = _one_each(seconds, conditions, "durations")
        several_seeds = isinstance(seed, Sequence)
        seeds = (
            _one_each(seed, conditions, "seeds")
            if isinstance(seed, Sequence)
            else [choose_seed(seed)] * len(conditions)
        )

        direction = Direction(
            conditions=conditions,
            seconds=lengths,
            seeds=seeds,
            fps=fps,
            seconds_are_fixed=seconds is not None,
            constraints=demands,
            rig=humanoid,
            loop=loop,
            in_place=in_place,
            root_motion=root_motion,
            raw=raw,
        )
        clips, said = [], "; ".join(prompts) or str(action or "")
        for offset in range(count or 1):
            own_seeds = [choose_seed(first) + offset for first in seeds]
            clip = direct(sampler, replace(direction, seeds=own_seeds))
            info = {"prompt": said, "seed": own_seeds if several_seeds else own_seeds[0]}
            clips.append(replace(clip, info=info | clip.info))
        return clips[0] if count is None else clips

    def edit(
        self,
        clip: Clip | PathLike,
        prompt: str | None = None,
        *,
        between: tuple[float, float] | None = None,
        part: str | None = None,
        extend: float | None = None,
        seed: int | None = None,
        steps: int | None = None,
        guidance: float | None = None,
        action: str | int | None = None,
        raw: bool = False,
        bones: Bones = None,
    ) -> Clip:
        """Redo the seconds `between`, or a body `part`, and then `extend` the clip by some
        seconds."""
        if between is None and part is None and extend is None:
            raise GambolError("say what to edit: --between, --part or --extend")
        part_name = part and part.lower().replace("_", "-").replace(" ", "-")
        if part_name is not None and part_name not in PARTS:
            raise GambolError(f"unknown part {part!r}; use one of {', '.join(PARTS)}")
        clip = (
            clip if isinstance(clip, Clip) else formats.read(clip, formats.ReadOptions(bones=bones))
        )
        rig = OURS if clip.skeleton is OURS.skeleton else Humanoid(clip.skeleton, bones, clip)
        sampler, condition, seed = (
            self.sampler(steps, guidance),
            self.condition(prompt, action),
            choose_seed(seed),
        )
        edits = []
        if between is not None or part_name:
            start, stop = _span(between or (0, clip.seconds), clip)
            edits.append(
                Edit(condition, seed, start, stop, PARTS[part_name] if part_name else None, raw)
            )
        if extend is not None:
            check_seconds(extend)
            check_size(len(clip) + extend * clip.fps, len(clip.skeleton), clip.fps)
            edits.append(
                Edit(
                    condition,
                    seed,
                    len(clip),
                    len(clip) + max(round(extend * clip.fps), 1),
                    None,
                    raw,
                )
            )
        loops = clip.is_closed and extend is None
        for edit in edits:
            clip = apply_edit(sampler, clip, rig, edit)
        if loops and not clip.is_closed:
            clip = cycles.close(clip, rig, len(clip) - 1)
        lasting = ["name", *["loop", "speed"] * loops]
        kept_info = {key: clip.info[key] for key in lasting if key in clip.info}
        return replace(clip, info=kept_info | {"prompt": prompt or "", "seed": seed})


def _one_each(values: Sequence[Any], prompts: Sequence[Any], what: str) -> list[Any]:
    if len(values) != len(prompts):
        raise GambolError(f"there are {len(prompts)} prompts but {len(values)} {what}")
    return list(values)


def _constraints(
    given: Any, path: Sequence[Sequence[float]] | None, rig: Humanoid, fps: float
) -> limits.Constraints:
    if given is None or isinstance(given, limits.Constraints):
        parsed = given or limits.Constraints()
    elif isinstance(given, str | Path):
        parsed = parse_constraints(read_json(Path(given)), rig, fps, Path(given).parent)
    else:
        parsed = parse_constraints(given, rig, fps, Path())
    if path is None:
        return parsed
    if parsed.path:
        raise GambolError(
            "the path contradicts the root_path among the constraints; give one of them"
        )
    return replace(
        parsed,
        path=limits.Waypoints(limits.finite_array(path, (-1, 2), "the path's x,z waypoints")),
    )


def _span(seconds: tuple[float, float], clip: Clip) -> tuple[int, int]:
    """The frames strictly inside the times; a span that reaches an end of the clip includes it."""
    first, last = seconds
    if not 0 <= first < last <= clip.seconds + 0.5 / clip.fps:
        raise GambolError(
            f"the span {first:g}:{last:g} must run forwards, inside the "
            f"clip's 0:{clip.seconds:.2f} s"
        )
    start = math.floor(first * clip.fps + 1e-6) + 1 if first else 0
    stop = math.ceil(last * clip.fps - 1e-6)
    stop = len(clip) if stop >= len(clip) - 1 else stop
    if stop <= start:
        raise GambolError(f"the span {first:g}:{last:g} holds no frame")
    check_seconds(max(last - first, 1))
    return start, stop

"""Commands that make, change, convert and show clips."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import gambol
from gambol.cli import options as o
from gambol.errors import GambolError
from gambol.progress import track
from gambol.tables import read_prompts

app = typer.Typer()
_DIRECTION = "Direction"
MotionFile = Annotated[Path, Argument(metavar="IN", help="A motion file.")]
SourceBones = Annotated[Path | None, Option(help="JSON map from our joint names to the input's.")]


def _output_paths(
    output: Path, total: int, fps: float | None, *, batch: bool = False
) -> Iterator[Path]:
    """The path itself for one clip; for several, numbered names, or numbered files in a folder."""
    from gambol.formats import check_writable

    in_folder = (total > 1 or batch) and (output.is_dir() or not output.suffix)
    first = output / "clip.glb" if in_folder else output
    if check_writable(first) == ".npy" and fps not in (None, 20):
        raise GambolError("a .npy file stores no rate, so it is always written at 20 fps")
    if total == 1 and not in_folder:
        return iter([output])
    return (
        first.with_stem(f"{first.stem}_{number:0{len(str(total))}}")
        for number in range(1, total + 1)
    )


def _save(clip: gambol.Clip, path: Path) -> None:
    clip.save(path)
    seed = clip.info.get("seed")
    seed_text = (
        ""
        if seed is None
        else f", seed {','.join(map(str, seed)) if isinstance(seed, list) else seed}"
    )
    print(f"{path}: {clip.seconds:.1f} s{seed_text}")


def _one_or_each(numbers: list[Any]) -> Any:
    return numbers[0] if len(numbers) == 1 else numbers


def _parse_seeds(text: str | None) -> list[int]:
    from gambol.generator import choose_seed

    if text is not None and not all(
        part.strip().isdecimal() and len(part) < 40 for part in text.split(",")
    ):
        raise GambolError(f"--seed takes whole numbers, 0 or more, not {text!r}")
    return [choose_seed(None)] if text is None else [int(part) for part in text.split(",")]


def _parse_path(text: str) -> list[list[float]]:
    points = ",".join(part.strip() for part in text.replace(";", " ").split(",")).split()
    return [o.parse_numbers(point, ",", "--path", '"0,0 0,3 -3,3"', 2) for point in points]


@app.command()
def generate(
    prompts: Annotated[
        list[str] | None, Argument(metavar="PROMPT...", help="Several make a timeline.")
    ] = None,
    output: o.Output = Path("clip.glb"),
    seconds: Annotated[
        str | None,
        Option(help="The length, or one for each prompt: 4,5. Fits the prompt if left out."),
    ] = None,
    seed: Annotated[
        str | None, Option(help="The same seed gives the same clip. Random if left out.")
    ] = None,
    count: Annotated[int, Option(help="Make this many variations, from seeds in a row.")] = 1,
    prompt_file: Annotated[
        Path | None, Option("--prompts", help="A batch: one prompt to a line.")
    ] = None,
    fps: Annotated[float | None, Option(help="Frame rate; 30 if left out.")] = None,
    model: o.ModelName = "default",
    statistics: o.Statistics = None,
    steps: o.Steps = None,
    guidance: o.Guidance = None,
    action: o.Action = None,
    raw: o.Raw = False,
    loop: Annotated[
        bool, Option("--loop", help="End as it starts.", rich_help_panel=_DIRECTION)
    ] = False,
    in_place: Annotated[
        bool, Option("--in-place", help="Remove the travel.", rich_help_panel=_DIRECTION)
    ] = False,
    root_motion: Annotated[
        bool,
        Option(
            "--root-motion",
            help="Put travel and heading on a root bone.",
            rich_help_panel=_DIRECTION,
        ),
    ] = False,
    path: Annotated[
        str | None,
        Option(help='x,z waypoints in metres: "0,0 0,3 -3,3".', rich_help_panel=_DIRECTION),
    ] = None,
    constraints: Annotated[
        Path | None, Option(help="JSON file of key poses and pins.", rich_help_panel=_DIRECTION)
    ] = None,
    rig: o.RigFile = None,
    rig_unit: o.RigUnit = None,
    bones: o.Bones = None,
) -> None:
    """Make a clip from a sentence."""
    from gambol.generator import DEFAULT_FPS, check_count

    if prompts and prompt_file:
        raise GambolError("give prompts or --prompts, not both")
    check_count(count)
    jobs = [[prompt] for prompt in read_prompts(prompt_file)] if prompt_file else [prompts or [""]]
    outputs = _output_paths(output, len(jobs) * count, fps, batch=bool(prompt_file))
    seeds = _parse_seeds(seed)
    options: dict[str, Any] = {
        "seconds": None
        if seconds is None
        else _one_or_each(o.parse_numbers(seconds, ",", "--seconds", "4 or 4,5")),
        "path": None if path is None else _parse_path(path),
        "rig": _read_rig(rig, bones, rig_unit),
    }
    options |= {
        "fps": DEFAULT_FPS if fps is None else fps,
        "steps": steps,
        "guidance": guidance,
        "action": action,
        "raw": raw,
        "loop": loop,
    }
    options |= {"in_place": in_place, "root_motion": root_motion, "constraints": constraints}
    generator = gambol.load(model, statistics=statistics)
    if (
        not "".join(jobs[0]).strip()
        and action is None
        and not constraints
        and generator.method.condition != "none"
    ):
        raise GambolError(
            "give a prompt" if generator.method.condition == "text" else "give --action"
        )
    variations = ((job, offset) for job in jobs for offset in range(count))
    for job, offset in track(variations, len(jobs) * count, "Generating"):
        own_seed = _one_or_each([first + offset for first in seeds])
        _save(generator.generate(job, seed=own_seed, **options), next(outputs))


def _read(source: Path, options: gambol.ReadOptions, *, several: bool) -> list[gambol.Clip]:
    clips = gambol.read_all(source, options) if several else [gambol.read(source, options)]
    if unit := clips[0].info.pop("guessed_unit", None):
        typer.echo(
            f"{source}: read with --unit {unit}, judging by the length of the legs", err=True
        )
    return clips


def _placed(
    clip: gambol.Clip, fps: float | None, rig: Any, source_bones: dict[str, str] | None
) -> gambol.Clip:
    clip = clip if fps is None else clip.resampled(fps)
    return gambol.retarget(clip, rig, source_bones=source_bones) if rig else clip


@app.command()
def edit(
    source: MotionFile,
    prompt: Annotated[str | None, Argument(help="What the new motion should be.")] = None,
    *,
    output: o.Output,
    between: Annotated[str | None, Option(help="Redo these seconds: 1.5:2.8.")] = None,
    part: Annotated[
        str | None,
        Option(help="Redo upper, lower, arms, head, left-arm, right-arm, left-leg or right-leg."),
    ] = None,
    extend: Annotated[float | None, Option(help="Go on for this many seconds.")] = None,
    seed: o.Seed = None,
    fps: o.Fps = None,
    model: o.ModelName = "default",
    statistics: o.Statistics = None,
    steps: o.Steps = None,
    guidance: o.Guidance = None,
    action: o.Action = None,
    raw: o.Raw = False,
    rig: o.RigFile = None,
    rig_unit: o.RigUnit = None,
    bones: o.Bones = None,
    source_bones: SourceBones = None,
    unit: o.Unit = None,
    up: o.Up = None,
    source_fps: o.SourceFps = None,
    animation: o.Animation = None,
) -> None:
    """Redo a span or a body part of a take, or extend it."""
    outputs = _output_paths(output, 1, fps)
    span = None if between is None else o.parse_numbers(between, ":", "--between", "1.5:2.8", 2)
    own_bones, target = _source_bones(source_bones, bones, rig), _read_rig(rig, bones, rig_unit)
    [clip] = _read(
        source, gambol.ReadOptions(unit, up, source_fps, own_bones, animation), several=False
    )
    edited = gambol.load(model, statistics=statistics).edit(
        clip,
        prompt,
        between=(span[0], span[1]) if span else None,
        part=part,
        extend=extend,
        seed=seed,
        steps=steps,
        guidance=guidance,
        action=action,
        raw=raw,
        bones=own_bones,
    )
    _save(_placed(edited, fps, target, own_bones), next(outputs))


def _read_rig(rig: Path | None, bones: Path | None, unit: str | None) -> Any:
    return rig and gambol.read_rig(rig, gambol.ReadOptions(unit, bones=o.read_bones(bones)))


def _source_bones(own: Path | None, bones: Path | None, rig: Path | None) -> dict[str, str] | None:
    """Without a rig, --bones can only mean the input's."""
    return o.read_bones(own or (None if rig else bones))


@app.command()
def convert(
    source: MotionFile,
    output: o.Output,
    fps: o.Fps = None,
    rig: o.RigFile = None,
    rig_unit: o.RigUnit = None,
    bones: o.Bones = None,
    source_bones: SourceBones = None,
    unit: o.Unit = None,
    up: o.Up = None,
    source_fps: o.SourceFps = None,
    animation: o.Animation = None,
) -> None:
    """Convert any motion file to any other. A file of several motions gives numbered files."""
    own_bones, target = _source_bones(source_bones, bones, rig), _read_rig(rig, bones, rig_unit)
    clips = _read(
        source, gambol.ReadOptions(unit, up, source_fps, own_bones, animation), several=True
    )
    for clip, path in zip(clips, _output_paths(output, len(clips), fps), strict=True):
        _save(_placed(clip, fps, target, own_bones), path)


@app.command()
def studio(
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 7860,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    model: o.ModelName = "default",
    statistics: o.Statistics = None,
) -> None:
    """Open the studio, which is also an MMCP server. It listens on this computer only."""
    from gambol.studio.server import serve

    options = [f"--model={model}"] * (model != "default") + [f"--statistics={statistics}"] * bool(
        statistics
    )
    serve(gambol.load(model, statistics=statistics), options, port, open_browser=browser)

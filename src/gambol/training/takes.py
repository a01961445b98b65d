"""Finds the takes in a folder and pairs them with their captions."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from gambol.errors import GambolError
from gambol.training.caption_table import CaptionRow, read_captions

_TAKE_SUFFIXES = (".bvh", ".glb", ".gltf", ".fbx")
_ONE_VALIDATION_TAKE_IN = 20


@dataclass
class SourceTake:
    path: Path
    name: str
    rows: list[CaptionRow] = field(default_factory=list)
    split: str = "train"
    animation: str | None = None  # of a glTF file that has several


def _caption_file(folder: Path) -> Path:
    if not folder.is_dir():
        raise GambolError(f"{folder} is not a folder")
    for path in folder.iterdir():
        if path.name.lower() == "captions.csv":
            return path
    raise GambolError(f"{folder} has no captions.csv (with the columns file and caption)")


def find_takes(
    folders: Sequence[Path], more_captions: Sequence[Path]
) -> tuple[list[SourceTake], list[str]]:
    """Every take, captioned or not, and a note for each caption whose file is not there."""
    takes, notes = [], []
    # A row may spell its file in another letter case, or leave out its folder or suffix.
    by_spelling: dict[tuple[Path | None, str], list[SourceTake]] = defaultdict(list)
    tables: list[tuple[Path | None, Path]] = [(folder, _caption_file(folder)) for folder in folders]
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in _TAKE_SUFFIXES and not path.name.startswith("."):
                name = path.relative_to(folder).as_posix()
                takes.append(
                    SourceTake(path, f"{folder.name}/{name}" if len(folders) > 1 else name)
                )
                loose = {name, name.removesuffix(path.suffix), path.name, path.stem}
                for spelling in {"=" + name} | {text.lower() for text in loose}:
                    by_spelling[folder, spelling].append(takes[-1])
                    by_spelling[None, spelling].append(takes[-1])

    for scope, table in tables + [(None, table) for table in more_captions]:
        for row in read_captions(table):
            spellings = ["=" + row.file, row.file.lower()]
            if row.file.startswith("/") or row.file[1:3] == ":/":  # a path on another computer
                spellings.append(PurePosixPath(row.file).name.lower())
            matches = next(filter(None, (by_spelling.get((scope, text)) for text in spellings)), [])
            if len(matches) > 1:
                raise GambolError(
                    f"{table}: {row.file} could be {matches[0].name} or {matches[1].name}"
                )
            if matches:
                matches[0].rows.append(row)
            else:
                notes.append(f"left out {row.file}: there is no such file")
    takes = [part for take in takes for part in _by_animation(take)]
    _assign_splits(takes)
    return takes, list(dict.fromkeys(notes))


def _by_animation(take: SourceTake) -> list[SourceTake]:
    names = dict.fromkeys(row.animation for row in take.rows)
    if not any(names):
        return [take]
    return [
        SourceTake(
            take.path,
            f"{take.name} ({name})",
            [r for r in take.rows if r.animation == name],
            animation=name or None,
        )
        for name in names
    ]


def _assign_splits(takes: list[SourceTake]) -> None:
    for take in takes:
        splits = {row.split for row in take.rows if row.split}
        if len(splits) > 1:
            raise GambolError(f"{take.name} is in two splits: {' and '.join(sorted(splits))}")
        take.split = splits.pop() if splits else "train"
    if not any(row.split for take in takes for row in take.rows):
        captioned = sorted((t for t in takes if t.rows), key=lambda t: zlib.crc32(t.name.encode()))
        for take in captioned[: (len(captioned) + 10) // _ONE_VALIDATION_TAKE_IN]:
            take.split = "val"

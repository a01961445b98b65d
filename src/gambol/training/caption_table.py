"""Reads captions.csv."""

import math
from dataclasses import dataclass
from pathlib import Path

from gambol.errors import GambolError
from gambol.tables import parse_table, read_text

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "": "",
}


@dataclass(frozen=True)
class CaptionRow:
    file: str
    caption: str
    start_s: float
    end_s: float  # infinite for "to the end"
    action: str
    split: str
    source: str
    animation: str


def _seconds(cell: str, default: float) -> float:
    if cell.lower() in ("", "nan", "na", "n/a", "null", "none", "-"):
        return default
    try:
        seconds = float(cell.replace(",", "."))
    except ValueError:
        seconds = -1
    if not 0 <= seconds < math.inf:
        raise GambolError(f"{cell!r} is not a time in seconds")
    return seconds


def _row(cells: dict[str, str]) -> CaptionRow:
    start_s, end_s = _seconds(cells.get("start", ""), 0), _seconds(cells.get("end", ""), math.inf)
    if end_s <= start_s:
        raise GambolError(f"the end ({end_s:g} s) must be after the start ({start_s:g} s)")
    split = _SPLIT_NAMES.get(cells.get("split", "").lower())
    if split is None:
        raise GambolError(f"the split must be train, val or test, not {cells['split']!r}")
    if not cells.get("file"):
        raise GambolError("the file is missing")
    action, source = (cells.get(column, "").lower() for column in ("action", "source"))
    file = cells["file"].replace("\\", "/").removeprefix("./")
    return CaptionRow(
        file,
        cells.get("caption", ""),
        start_s,
        end_s,
        action,
        split,
        source,
        cells.get("animation", ""),
    )


def read_captions(path: Path) -> list[CaptionRow]:
    text, rows = read_text(path), []
    try:
        table = parse_table(text, ("file", "caption"))
        if table is None:
            raise GambolError("no header row has the columns file and caption")
        for line, cells in table:
            try:
                rows.append(_row(cells))
            except GambolError as error:
                raise GambolError(f"line {line}: {error}") from None
    except GambolError as error:
        raise GambolError(f"{path}: {error}") from None
    return rows

"""Reads tables and lists as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection
from pathlib import Path

from gambol.errors import GambolError
from gambol.files import PathLike

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GambolError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def parse_table(text: str, required: Collection[str]) -> list[tuple[int, dict[str, str]]] | None:
    """Each row's line number and cells by lower-case column; None if no line has the columns.

    The header is the first line that names every required column, whatever separates them.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            header = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            if set(required) <= set(header):
                return _rows("\n".join(lines[number + 1 :]), header, separator, number + 1)
    return None


def _rows(text: str, header: list[str], separator: str, header_line: int) -> list[tuple[int, dict[str, str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = []
    try:
        for raw in reader:
            cells, line = [" ".join(cell.split()) for cell in raw], header_line + reader.line_num
            if any(cells[len(header) :]):
                raise GambolError(f"line {line} has more cells than the header; quote text that holds {separator!r}")
            if any(cells) and [cell.lower() for cell in cells] != header:
                rows.append((line, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        raise GambolError(f"line {header_line + reader.line_num}: {error}") from None
    return rows

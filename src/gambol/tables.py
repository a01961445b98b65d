"""Reads text, tables and lists as people and spreadsheets save them."""

import csv
import io
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from gambol.errors import GambolError
from gambol.files import PathLike

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GambolError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise GambolError(f"{path} is not valid JSON: {error}") from None


def read_prompts(path: PathLike, *, only_training: bool = False) -> list[str]:
    """One prompt to a line, or the prompt, caption or text column of a table."""
    text, suffix = read_text(path), Path(path).suffix.lower()
    # Further down a plain list, "text" is a prompt and not a header.
    top = text if suffix in (".csv", ".tsv") or "\t" in text else text.strip().partition("\n")[0]
    try:
        for column in ("prompt", "prompts", "caption", "text"):
            named = column.startswith("prompt") or column in re.split(r"\W+", top.lower())
            if named and (table := parse_table(text, [column])) is not None:
                prompts = [
                    cells.get(column, "")
                    for _, cells in table
                    if not only_training
                    or cells.get("split", "").lower() in ("", "train", "training")
                ]
                break
        else:
            lines = text.split("\n")
            if suffix == ".csv" and any(sum(map(bool, row)) > 1 for row in csv.reader(lines)):
                raise GambolError("it has several columns; name one of them prompt")
            prompts = list(map(_unquoted, lines))
    except (GambolError, csv.Error) as error:
        raise GambolError(f"{path}: {error}") from None
    if not any(prompts):
        raise GambolError(f"{path} holds no prompts")
    return list(filter(None, prompts))


def _unquoted(line: str) -> str:
    """A line of a one-column sheet, without the quotes and empty cells that it may be saved
    with."""
    line = " ".join(line.strip(_SEPARATORS + " ").split())
    return (
        line[1:-1].replace('""', '"').strip()
        if line.startswith('"') and line.endswith('"')
        else line
    )


def parse_table(text: str, required: Collection[str]) -> list[tuple[int, dict[str, str]]] | None:
    """Each row's line number and cells by lower-case column; None if no line has the columns.

    The header is the first line that names every required column, whatever separates them.
    """
    lines = text.split("\n")
    for number, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for separator in _SEPARATORS:
            header = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            if set(required) <= set(header):
                # Under a lone column name, commas are part of the text.
                separator = separator if len(header) > 1 else "\t"
                return _rows("\n".join(lines[number + 1 :]), header, separator, number + 1)
    return None


def _rows(
    text: str, header: list[str], separator: str, header_line: int
) -> list[tuple[int, dict[str, str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], header_line
    try:
        for raw in reader:
            cells, line = [" ".join(cell.split()) for cell in raw], header_line + reader.line_num
            if any(cells[len(header) :]):
                raise GambolError(
                    f"line {line} has more cells than the header; quote text "
                    f"that holds {separator!r}"
                )
            if any(cells) and [cell.lower() for cell in cells] != header:
                rows.append((line, dict(zip(header, cells, strict=False))))
    except csv.Error as error:
        raise GambolError(
            f"a quote is unclosed or out of place after line {line} ({error})"
        ) from None
    return rows

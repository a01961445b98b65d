"""Prints the results of `evaluate` as tables."""

from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.table import Table


def _table(title: str, columns: dict[str, dict[str, Any]], show: Callable[[Any], str]) -> Table:
    table = Table(title, *columns)
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        table.add_row(
            name, *(show(column[name]) if name in column else "" for column in columns.values())
        )
    return table


def _score(score: dict[str, Any]) -> str:
    return f"{score['mean']:.3f}" + (
        "" if score["interval"] is None else f" ± {score['interval']:.3f}"
    )


def print_report(results: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False)
    heading = "{model}: {samples} clips of the {split} split, {steps} steps, guidance {guidance:g}"
    intervals = ", 95% intervals over {repetitions} repetitions" * (results["repetitions"] > 1)
    console.print((heading + intervals).format(**results))
    caveat = "" if results["published_evaluator"] else "; not comparable with published figures"
    console.print(f"Evaluator: {results['evaluator']}{caveat}")
    console.print(_table("metric", results["metrics"], _score))
    if "r_precision_top1" in results["metrics"]["model"]:
        console.print(f"By chance, r_precision_top1 is {1 / results['retrieval_batch']:.3f}")
    console.print(_table("physics", results["physics"], "{:.3f}".format))
    if "behaviours" in results:
        console.print(
            _table("behaviour checks", {"passed": results["behaviours"]["passed"]}, "{:.0%}".format)
        )

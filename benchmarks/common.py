"""Timing and printing for the benchmark scripts."""

import statistics
import time

from rich import box
from rich.console import Console
from rich.table import Table


def median_seconds(job, repeats=9):
    """The first call warms up, and counts only if it alone takes over a second."""
    times = []
    while len(times) <= repeats and sum(times) < 1:
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:] or times)


def print_table(columns, rows):
    """As Markdown, ready for docs/benchmarks.md."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=200, markup=False).print(table)

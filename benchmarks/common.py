"""Timing, commands and printing for the benchmark scripts."""

import statistics
import subprocess
import sys
import time
from contextlib import suppress

import psutil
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


def run_gambol(*words, settings="", env=None):
    """Runs the command. Returns its seconds, and its peak MB with its workers'.

    Mapped files do not count, as the system drops their pages when it needs to.
    """
    options = [word for setting in settings.split() for word in ("--set", setting)]
    command, peak = [sys.executable, "-m", "gambol", *map(str, words), *options], 0
    started = time.perf_counter()
    with psutil.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                uses = [one.memory_info() for one in (process, *process.children(recursive=True))]
                peak = max(peak, sum(use.rss - getattr(use, "shared", 0) for use in uses))
            time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, round(peak / 1e6)


def print_table(columns, rows):
    """As Markdown, ready for docs/benchmarks.md."""
    table = Table(*columns, box=box.MARKDOWN)
    for row in rows:
        table.add_row(*(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(width=200, markup=False).print(table)

"""What the benchmarks share. Import it first: it keeps the libraries to one thread."""

import itertools
import json
import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import hdtd  # noqa: F401

HDTD = [sys.executable, "-m", "hdtd"]


def milliseconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the median CPU time of some work, that of its finished child processes included."""

    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    times = []
    for _ in range(repeats):
        began = clock()
        work()
        times.append(1000 * (clock() - began))
    return statistics.median(times)


def json_lines(command: str | Sequence[str], *arguments: object) -> list[Any]:
    """Run a command, and return the JSON on each line that it prints."""
    words = shlex.split(command) if isinstance(command, str) else command
    output = subprocess.check_output([*words, *map(str, arguments)], stderr=subprocess.DEVNULL)
    return [json.loads(line) for line in output.splitlines()]


def table(headings: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is made."""
    print()
    for cells in itertools.chain([headings, ["---"] * len(headings)], rows):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

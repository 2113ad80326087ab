"""How soon each command is of use, and in how much memory.

    python benchmarks/startup.py [--cold]

With --cold it also starts a daemon that has no compiled kernels, which takes much longer.
"""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from timing import HDTD, table  # isort: skip
import cv2
import psutil

import hdtcore
from daemons import looping_camera, run_daemon
from hdtd.traffic import Traffic, write_clip

HEADINGS = ("Start", "Seconds", "CPU seconds", "Memory, MB")
_REPEATS = 5


class Cost(NamedTuple):
    """Time by the clock and of the CPU, and resident memory as text."""

    seconds: float
    cpu_seconds: float
    memory: str


def command_cost(*arguments: str) -> Cost:
    """Run a command to its end. The memory is its peak, as sampled while it runs."""
    began, peak = time.perf_counter(), 0
    process = psutil.Popen([*HDTD, *arguments], stdout=subprocess.DEVNULL)
    # The kernel's own figure for the peak starts from this larger process's.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        time.sleep(0.002)
        with contextlib.suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
    if ended[1]:
        raise RuntimeError(f"hdtd {arguments[0]} failed")
    cpu_seconds = ended[2].ru_utime + ended[2].ru_stime
    return Cost(time.perf_counter() - began, cpu_seconds, f"{peak / 1e6:.0f}")


def daemon_cost(clip: Path, parsers: list[str]) -> Cost:
    """Start a daemon with one camera, until its worker is ready."""
    began = time.perf_counter()
    with run_daemon(looping_camera("a", clip) + f"parsers = {parsers}") as daemon:
        while not daemon.metrics()["hdtd_workers_ready"]:
            time.sleep(0.05)
        seconds = time.perf_counter() - began
        cpu_seconds = daemon.cpu_seconds()
        while daemon.metrics()["hdtd_frames_parsed_total"] < 3:
            time.sleep(0.05)
        memory = (
            f"{daemon.role_of(own)} {own.memory_info().rss / 1e6:.0f}" for own in daemon.processes()
        )
        return Cost(seconds, cpu_seconds, ", ".join(memory))


def startup_rows(*, cold: bool = False) -> list[tuple[str, ...]]:
    """Return the rows under HEADINGS. Each warm one is the median of several starts."""
    for name in ("plates", "faces"):
        hdtcore.load(name).warm_up()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        clip, picture = folder / "clip.mp4", str(folder / "picture.jpg")
        frames = list(Traffic(seconds=2, seed=1).frames())
        write_clip(clip, frames)
        cv2.imwrite(picture, frames[-1])
        cases: dict[str, Callable[[], Cost]] = {
            "`hdtd --help`": lambda: command_cost("--help"),
            "`hdtd parse`, one picture": lambda: command_cost("parse", picture),
            "`hdtd run` until ready, plates": lambda: daemon_cost(clip, ["plates"]),
            "The same, plates and faces": lambda: daemon_cost(clip, ["plates", "faces"]),
        }
        costs = {label: _median(case) for label, case in cases.items()}
        if cold:
            # In a copy, since any other cache is seeded from the one in the package.
            package, compiled = Path(hdtcore.__file__).parent, shutil.ignore_patterns("kernels")
            shutil.copytree(package, folder / "hdtcore", ignore=compiled)
            path = os.pathsep.join(filter(None, [name, os.environ.get("PYTHONPATH")]))
            with mock.patch.dict(os.environ, PYTHONPATH=path, NUMBA_CACHE_DIR=""):
                costs["The same, with no kernels compiled"] = daemon_cost(clip, ["plates", "faces"])
    return [
        (label, f"{cost.seconds:.2f}", f"{cost.cpu_seconds:.2f}", cost.memory)
        for label, cost in costs.items()
    ]


def _median(measure: Callable[[], Cost]) -> Cost:
    seconds, cpu_seconds, memories = zip(*(measure() for _ in range(_REPEATS)), strict=True)
    return Cost(statistics.median(seconds), statistics.median(cpu_seconds), memories[-1])


if __name__ == "__main__":
    table(HEADINGS, startup_rows(cold="--cold" in sys.argv))

"""What each kind of process costs, and so what 1,000 cameras need. Linux only.

    python benchmarks/sizing.py VIDEO [WIDTH]

Two cameras play the video once. With a width, it is first encoded at that size as a camera would
send it. This prints the tables of docs/deployment.md.
"""

import math
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from timing import table  # isort: skip
from cameras import encode
from daemons import ROLES, heap_mebibytes, looping_camera, run_daemon
from hdtd.commands.files import video_frames

CAMERAS, CAMERAS_IN_SHARD, FRAMES_A_SECOND, LOAD = 1000, 20, 25, 0.7
_PLAYING = 2


@dataclass(frozen=True, slots=True)
class Cost:
    """Processor time for each captured frame, and the memory of one process."""

    milliseconds: float
    mebibytes: float


def measure(video: Path) -> tuple[dict[str, Cost], float]:
    """Return each role's cost, and the share of frames dropped, which makes workers seem cheap."""
    wanted = _PLAYING * sum(1 for _ in video_frames(video))
    settings = "".join(looping_camera(f"c{number}", video) for number in range(_PLAYING))
    with run_daemon(settings, workers=_PLAYING) as daemon:
        while (before := daemon.metrics())["hdtd_source_up"] < _PLAYING:
            time.sleep(0.2)
        began, frames = {role: daemon.cpu_seconds(role) for role in ROLES}, 0.0
        while frames < wanted:
            time.sleep(2)  # a scrape costs the hub time
            after = daemon.metrics()
            frames = after["hdtd_frames_captured_total"] - before["hdtd_frames_captured_total"]
        costs = {
            role: Cost(
                1000 * (daemon.cpu_seconds(role) - began[role]) / frames,
                max(map(heap_mebibytes, daemon.processes(role))),
            )
            for role in ROLES
        }
    dropped = after["hdtd_frames_dropped_total"] - before["hdtd_frames_dropped_total"]
    return costs, dropped / frames


def size(costs: dict[str, Cost]) -> list[list[object]]:
    """Return the rows for one shard and for all."""
    cores = {
        role: CAMERAS_IN_SHARD * FRAMES_A_SECOND * cost.milliseconds / 1000
        for role, cost in costs.items()
    }
    counts = {"capture": CAMERAS_IN_SHARD, "hub": 1, "worker": math.ceil(cores["worker"] / LOAD)}
    shard = {
        "Cameras": CAMERAS_IN_SHARD,
        "Cores in use": sum(cores.values()),
        "Of those, the hub's": cores["hub"],
        "Workers": counts["worker"],
        "Cores to provide": math.ceil(sum(cores.values()) / LOAD),
        "GiB in use": sum(counts[role] * cost.mebibytes for role, cost in costs.items()) / 1024,
    }
    shards = CAMERAS // CAMERAS_IN_SHARD
    return [[name, round(value, 1), f"{shards * value:,.0f}"] for name, value in shard.items()]


def main() -> None:
    """Print both tables."""
    video = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        if sys.argv[2:]:
            frames = (frame.colour() for frame in video_frames(video))
            video = encode(Path(folder, "camera.mp4"), frames, int(sys.argv[2]))
        costs, dropped = measure(video)
    table(
        ("Process", "ms for each frame", "MiB for each process"),
        (
            (role.capitalize(), f"{cost.milliseconds:.1f}", f"{cost.mebibytes:.0f}")
            for role, cost in costs.items()
        ),
    )
    table(("", "One shard", f"{CAMERAS // CAMERAS_IN_SHARD} shards"), size(costs))
    print(f"\n{dropped:.1%} of the frames were dropped.")


if __name__ == "__main__":
    main()

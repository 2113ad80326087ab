"""How soon results flow again after a child is killed or stopped, and how overload is shared.

    python benchmarks/recovery.py [TRIALS]

A real daemon with one worker plays rendered traffic. A result counts once a frame that was captured
after the harm has been parsed and published.
"""

import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from timing import table  # isort: skip
import cv2
import msgpack
import numpy as np
import zmq

from daemons import Daemon, looping_camera, run_daemon
from hdtd.commands.watch import subscription
from hdtd.messages import Message
from hdtd.traffic import Traffic, write_clip

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 5
OVERLOAD_SECONDS = 15.0
RATES = (15, 15, 30, 60)
"""Of the cameras in the overload."""


def next_frame(socket: zmq.Socket[bytes], after: float) -> Message:
    """Return the next frame that was captured after a time."""
    while True:
        if not socket.poll(300_000):
            raise TimeoutError("no frame came")
        message: Message = msgpack.unpackb(socket.recv_multipart()[1])
        if message["captured_at"] > after:
            return message


def time_recovery(daemon: Daemon, socket: zmq.Socket[bytes], module: str, harm: int) -> float:
    """Harm a child, and return the seconds until the next result."""
    next_frame(socket, time.time() + 1)
    (victim,) = daemon.processes(module)
    began = time.time()
    victim.send_signal(harm)
    # A frame with nothing new in it needs no worker, so wait until one has been parsed.
    time.sleep(0.1)
    parsed = daemon.metrics()["hdtd_frames_parsed_total"]
    while daemon.metrics()["hdtd_frames_parsed_total"] == parsed:
        time.sleep(0.05)
    resumed = time.time()
    return max(resumed, float(next_frame(socket, began)["published_at"])) - began


def recoveries(clip: Path) -> Iterator[list[object]]:
    """Yield a row for each child and signal."""
    with (
        run_daemon(looping_camera("gate", clip), workers=1) as daemon,
        subscription(daemon.endpoint, ["frame/"]) as socket,
    ):
        next_frame(socket, 0)
        for module in ("worker", "capture"):
            for harm in (signal.SIGKILL, signal.SIGSTOP):
                seconds = [time_recovery(daemon, socket, module, harm) for _ in range(TRIALS)]
                yield [
                    module,
                    harm.name,
                    f"{statistics.median(seconds):.1f}",
                    f"{max(seconds):.1f}",
                ]


def parsed_by_camera(daemon: Daemon) -> dict[str, float]:
    """Return how many of each camera's frames a worker has parsed."""
    parsed = (own for own in daemon.samples() if own.name == "hdtd_frames_parsed_total")
    return {sample.labels["camera"]: sample.value for sample in parsed}


def overload(folder: Path) -> Iterator[list[object]]:
    """Yield a row for each camera of several that are too much for one worker."""
    # Every frame shows two dozen plates that move fast, so that none can be passed over.
    cars = np.full((240, 320), 90, np.uint8)
    cv2.rectangle(cars, (80, 100), (240, 140), 230, cv2.FILLED)
    cv2.putText(cars, "KT482XA", (88, 131), cv2.FONT_HERSHEY_SIMPLEX, 1, 20, 2)
    crowd = [np.roll(np.tile(cars, (4, 6)), 128 * index, axis=1) for index in range(120)]
    settings = ""
    for index, rate in enumerate(RATES):
        write_clip(folder / f"{rate}.mp4", crowd, rate=rate)
        settings += looping_camera(str(index), folder / f"{rate}.mp4")
    latencies = defaultdict(list)
    with (
        run_daemon(settings, workers=1) as daemon,
        subscription(daemon.endpoint, ["frame/"]) as socket,
    ):
        began = next_frame(socket, next_frame(socket, 0)["captured_at"] + 3)["captured_at"]
        before = parsed_by_camera(daemon)
        while (frame := next_frame(socket, began))["captured_at"] < began + OVERLOAD_SECONDS:
            latencies[frame["camera"]].append(frame["published_at"] - frame["captured_at"])
        after, metrics = parsed_by_camera(daemon), daemon.metrics()
    dropped = metrics["hdtd_frames_dropped_total"] / metrics["hdtd_frames_captured_total"]
    for index, rate in enumerate(RATES):
        own = 1000 * np.array(latencies[str(index)])
        first, _, last = map(np.median, np.array_split(own, 3))
        turns = (after[str(index)] - before[str(index)]) / OVERLOAD_SECONDS
        figures = (turns, first, last, np.percentile(own, 99))
        yield [rate, *(f"{figure:.0f}" for figure in figures)]
    print(f"\n{dropped:.0%} of all frames were dropped.")


def main() -> None:
    """Print both tables."""
    with tempfile.TemporaryDirectory() as name:
        clip = Path(name) / "traffic.mp4"
        write_clip(clip, Traffic(seconds=6, seed=1).frames())
        table(["Child", "Signal", "Median, s", "Slowest, s"], recoveries(clip))
        latencies = ["Median latency in the first third, ms", "In the last", "99% within"]
        table(["Frames/s given", "Parsed", *latencies], overload(Path(name)))


if __name__ == "__main__":
    main()

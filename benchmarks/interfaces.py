"""CPU time through each interface: the library, `hdtd parse` and the daemon, beside decoding.

    python benchmarks/interfaces.py PARSER PICTURE VIDEO...

The picture is scaled and tiled to other sizes. Each video is also played by a real daemon.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from timing import HDTD, milliseconds  # isort: skip
import cv2
import msgpack
import numpy as np

import hdtcore
from hdtcore.parsers import COLOUR_KINDS
from hdtd.commands.files import video_frames
from hdtd.commands.watch import subscription

PARSER = sys.argv[1]
ENDPOINT = "tcp://127.0.0.1:15556"


def time_library(parser: hdtcore.Parser[Any], path: Path) -> None:
    """Print `parse` on one picture at several sizes, on many copies of it, and on noise."""
    picture = hdtcore.read_image(path, colour=True)
    sizes = ((320, 240), (640, 480), (1280, 720), (1920, 1080), (3840, 2160))
    cases = {f"{width}x{height}": cv2.resize(picture, (width, height)) for width, height in sizes}
    cases["3840x2160, tiled 6 by 6"] = np.tile(cv2.resize(picture, (640, 360)), (6, 6, 1))
    cases["1920x1080, noise"] = np.random.default_rng(0).integers(0, 256, (1080, 1920), np.uint8)
    for name, image in cases.items():
        count = len(parser.parse(image))
        print(
            f"{name}: {milliseconds(partial(parser.parse, image), 9):.1f} ms, {count} {parser.kind}"
        )


def play(arguments: list[str], latencies: list[float]) -> None:
    """Run the daemon to the end of its file, and note each frame's latency."""
    command = [
        *HDTD,
        "run",
        "--parser",
        PARSER,
        "--publish",
        ENDPOINT,
        "--http",
        "127.0.0.1:0",
        *arguments,
    ]
    with (
        subscription(ENDPOINT, ["frame/"]) as socket,
        subprocess.Popen(command, stderr=subprocess.DEVNULL) as daemon,
    ):
        while daemon.poll() is None:
            while socket.poll(300):
                message = msgpack.unpackb(socket.recv_multipart()[1])
                latencies.append(1000 * (message["published_at"] - message["captured_at"]))


def time_video(parser: hdtcore.Parser[Any], path: Path, still: Path) -> None:
    """Print a video's cost for each frame, less each command's start-up on a single picture."""
    frames = sum(1 for _ in video_frames(path))
    stream, latencies = hdtcore.Stream(parser), list[float]()

    def parse(file: Path) -> float:
        return milliseconds(
            lambda: subprocess.check_output([*HDTD, "parse", "--parser", PARSER, file])
        )

    costs = {
        "decoding": milliseconds(lambda: [frame.pts for frame in video_frames(path)]),
        "Stream": milliseconds(
            lambda: [
                stream.process(
                    frame.colour() if parser.kind in COLOUR_KINDS else frame.grey, frame.pts
                )
                for frame in video_frames(path)
            ]
        ),
        "hdtd parse": parse(path) - parse(still),
        "daemon": milliseconds(lambda: play(["--source", str(path)], latencies))
        - milliseconds(lambda: play(["--source", str(still)], [])),
    }
    print(
        f"{path.name}, ms a frame:",
        ", ".join(f"{name} {cost / frames:.2f}" for name, cost in costs.items()),
    )
    median, slow = np.percentile(latencies, [50, 99])
    print(
        f"  {len(latencies)} of {frames} frames published; "
        f"latency {median:.0f} ms, 99% within {slow:.0f} ms"
    )


def main() -> None:
    """Print every table."""
    picture, *videos = map(Path, sys.argv[2:])
    parser = hdtcore.load(PARSER)
    parser.warm_up()
    time_library(parser, picture)
    for name, arguments in (
        ("--help", ["--help"]),
        ("parse, one picture", ["parse", "--parser", PARSER, str(picture)]),
    ):
        cost = milliseconds(partial(subprocess.check_output, [*HDTD, *arguments]), 3)
        print(f"hdtd {name}: {cost:.0f} ms")
    for video in videos:
        time_video(parser, video, picture)


if __name__ == "__main__":
    main()

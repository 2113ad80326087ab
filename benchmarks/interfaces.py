"""CPU time through each interface: the library, `hdtd parse` and HTTP.

    python benchmarks/interfaces.py DATA

Pictures are scaled and tiled to other sizes. `cameras.py` times the daemon.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import HDTD, milliseconds, table  # isort: skip
import cv2
import numpy as np

import hdtcore
from cameras import decode
from daemons import looping_camera, run_daemon
from hdtcore.arrays import Image
from hdtd.commands.files import show_frame, video_frames

_SIZES = ((160, 120), (640, 480), (1280, 720), (1920, 1080), (3840, 2160))
_PAGES = ("/healthz", "/metrics", "/api/status", "/api/vehicles", "/api/events?after=0", "/")


def frames_from(picture: Image) -> dict[str, Image]:
    """Return a picture at several sizes, many copies of it, clutter and noise."""
    rng = np.random.default_rng(0)
    cases = {f"{width}×{height}": cv2.resize(picture, (width, height)) for width, height in _SIZES}  # noqa: RUF001
    tile = cv2.resize(picture, (480, 308), interpolation=cv2.INTER_AREA)
    for copies in (10, 50):
        cases[f"4K, {copies} copies"] = frame = np.full((2160, 3840, 3), 128, np.uint8)
        for row, column in (divmod(index, 8) for index in range(copies)):
            frame[308 * row :, 480 * column :][:308, :480] = tile
    cases["1080p, clutter"] = clutter = np.full((1080, 1920, 3), 128, np.uint8)
    for x, y, width, height, shade in rng.integers(0, (1920, 1080, 120, 50, 256), (4000, 5)):
        clutter[y : y + height, x : x + width] = shade
    cases["1080p, noise"] = rng.integers(0, 256, (1080, 1920, 3), np.uint8)
    return cases


def time_sizes(parsers: dict[str, hdtcore.Parser[Any]], pictures: dict[str, Path]) -> None:
    """Print the milliseconds of `parse`, and how many things it finds."""
    frames = {
        name: frames_from(hdtcore.read_image(path, colour=True)) for name, path in pictures.items()
    }

    def cell(name: str, case: str) -> str:
        parse = partial(parsers[name].parse, frames[name][case])
        return f"{milliseconds(parse, 5):.1f} ({len(parse())})"

    table(
        ["Frame", *(f"{name.title()}: ms (found)" for name in parsers)],
        ([case, *(cell(name, case) for name in parsers)] for case in frames["plates"]),
    )


def time_video(name: str, parser: hdtcore.Parser[Any], path: Path, still: Path) -> list[str]:
    """Return a video's cost for each frame, less the command's start-up on a single picture."""
    stream, frames = hdtcore.Stream(parser), decode(path)

    def parse(file: Path) -> float:
        command = [*HDTD, "parse", "--parser", name, str(file)]
        return milliseconds(partial(subprocess.check_output, command), 3)

    costs = (
        milliseconds(partial(decode, path)),
        milliseconds(lambda: [show_frame(stream, frame) for frame in video_frames(path)]),
        parse(path) - parse(still),
    )
    return [path.name, *(f"{cost / frames:.2f}" for cost in costs)]


def time_http(clip: Path) -> None:
    """Print how soon a daemon that is reading a camera answers."""
    with run_daemon(looping_camera("street", clip)) as daemon:
        while not daemon.metrics()["hdtd_vehicles_total"]:
            time.sleep(0.1)

        def waits(page: str) -> Iterator[float]:
            for _ in range(50):
                began = time.perf_counter()
                daemon.get(page)
                yield 1000 * (time.perf_counter() - began)

        medians = [f"{statistics.median(waits(page)):.1f}" for page in _PAGES]
    table(["HTTP", *(f"`{page}`" for page in _PAGES)], [["Median ms to answer", *medians]])


def report(data: Path) -> None:
    """Print every table."""
    parsers = {name: hdtcore.load(name) for name in ("plates", "faces")}
    for parser in parsers.values():
        parser.warm_up()
    street = data / "plates/video/cn_street.mp4"
    with tempfile.TemporaryDirectory() as folder:
        pictures = {
            "plates": data / "plates/benchmark/br_f2e6e185.jpg",
            "faces": Path(folder, "face.png"),
        }
        first = next(video_frames(data / "faces/video/clm_head_motion.mp4"))
        cv2.imwrite(str(pictures["faces"]), first.colour())
        time_sizes(parsers, pictures)
    clips = [street.with_stem(name) for name in ("cn_street", "ru_gate_truck", "illegible_freeway")]
    table(
        ["Plates in video: ms a frame", "Decoding alone", "With `Stream`", "`hdtd parse`"],
        (time_video("plates", parsers["plates"], clip, pictures["plates"]) for clip in clips),
    )
    time_http(street)


if __name__ == "__main__":
    report(Path(sys.argv[1]))

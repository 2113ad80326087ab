"""What many cameras cost one daemon, beside decoding alone. Linux only.

    python benchmarks/cameras.py DATA

Each camera plays a file at its own pace. Drops and latency count from the first frame, and CPU time
from the moment that every camera is live.
"""

import contextlib
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from timing import milliseconds, table  # isort: skip
import av
import cv2
import msgpack
import numpy as np

import hdtcore
from daemons import looping_camera, run_daemon
from hdtcore.arrays import Image
from hdtd.commands.files import video_frames
from hdtd.commands.watch import subscription
from hdtd.traffic import write_clip

MOVING = {"AR606L", "AE670S", "APH188"}
_NO_B_FRAMES = "empty, 1080p, no B-frames"
_HEADINGS = (
    "Cameras", "Scene", "Decoding: ms a frame", "All processes", "Ratio", "Dropped",
    "99% within", "PSS", "With all three cars",
)  # fmt: skip


def encode(path: Path, frames: Iterable[Image], width: int, **x264: object) -> Path:
    """Write 16:9 H.264 at 25 frames a second, with the bits for each pixel of 4 Mbit/s at 1080p."""
    size, bits = (width, width * 9 // 16), round(4e6 * (width / 1920) ** 2)
    scaled = (cv2.resize(frame, size, interpolation=cv2.INTER_CUBIC) for frame in frames)
    rates = {"b": bits, "maxrate": bits, "bufsize": 2 * bits}
    write_clip(path, scaled, rate=25, rotation=0, preset="veryfast", g=50, **rates, **x264)
    return path


def noisy(picture: Image, count: int) -> Iterator[Image]:
    """Yield a picture at 1080p, again and again, with a sensor's noise."""
    rng, still = np.random.default_rng(0), cv2.resize(picture, (1920, 1080))
    noise = rng.normal(0, 4, (1400, 1920, 1)).astype(np.int8).repeat(3, axis=2)
    for top in rng.integers(0, 320, count):
        yield cv2.add(still, noise[top : top + 1080], dtype=cv2.CV_8U)


def decode(path: Path) -> int:
    """Decode a file on one thread, as fast as it goes and with no conversion. Count its frames."""
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def measure(clip: Path, scene: str, cameras: int) -> list[object]:
    """Return a row of the table. The clip loops once, so that its last vehicle can be confirmed."""
    frames = decode(clip)
    alone = milliseconds(partial(decode, clip), 3) / frames
    settings = "".join(looping_camera(f"c{number}", clip) for number in range(cameras))
    latencies, confirmed = list[float](), defaultdict[str, set[str]](set)
    with run_daemon(settings) as daemon, subscription(daemon.endpoint, [""]) as socket:
        while daemon.metrics()["hdtd_source_up"] < cameras:
            time.sleep(0.1)
        before, spent, began = daemon.metrics(), daemon.cpu_seconds(), time.time()
        while time.time() < began + frames / 25 + 0.5:
            time.sleep(0.2)  # reading in batches takes little from the daemon's cores
            while socket.poll(0):
                message = msgpack.unpackb(socket.recv_multipart()[1])
                if message["type"] == "frame":
                    latencies.append(message["published_at"] - message["captured_at"])
                elif message["type"] == "vehicle" and message["state"] == "confirmed":
                    confirmed[message["camera"]].add(message["text"])
        spent, after = daemon.cpu_seconds() - spent, daemon.metrics()
        memory = sum(process.memory_full_info().pss for process in daemon.processes())
    captured, dropped = after["hdtd_frames_captured_total"], after["hdtd_frames_dropped_total"]
    cost = 1000 * spent / (captured - before["hdtd_frames_captured_total"])
    complete = sum(texts >= MOVING for texts in confirmed.values())
    return [
        *(cameras, scene, f"{alone:.2f}", f"{cost:.2f}", f"{cost / alone:.2f}"),
        f"{dropped / captured:.1%}",
        f"{1000 * np.percentile(latencies, 99):.0f} ms",
        f"{memory / 2**20:.0f} MiB",
        f"{complete} of {cameras}" if "street" in scene else "",
    ]


@contextlib.contextmanager
def clips(data: Path) -> Iterator[dict[str, Path]]:
    """Encode the scenes."""
    street = data / "plates/video/cn_street.mp4"
    empty = hdtcore.read_image(min((data / "plates/scenes/dev").glob("neg_*")), colour=True)
    with tempfile.TemporaryDirectory() as name:
        scenes = {
            f"street, {width * 9 // 16}p": encode(
                Path(name, f"{width}.mp4"),
                (frame.colour() for frame in video_frames(street)),
                width,
            )
            for width in (1920, 640)
        }
        yield scenes | {
            "empty, 1080p": encode(Path(name, "empty.mp4"), noisy(empty, 350), 1920),
            _NO_B_FRAMES: encode(Path(name, "plain.mp4"), noisy(empty, 350), 1920, bf=0),
        }


def report(data: Path) -> None:
    """Print the table."""
    cases = {
        "street, 1080p": (1, 8),
        "empty, 1080p": (1, 8),
        _NO_B_FRAMES: (1, 8),
        "street, 360p": (1, 8, 32),
    }
    with clips(data) as paths:
        table(
            _HEADINGS,
            (measure(paths[scene], scene, count) for scene in cases for count in cases[scene]),
        )


if __name__ == "__main__":
    report(Path(sys.argv[1]))

"""The face parser's time, jitter and lag beside a peer, and what its structure adds.

    python benchmarks/faces.py DATA/faces --peer "uv run faces_mediapipe.py"

The peer's command is given pictures or one video, and prints a JSON line for each frame with
`cpu_ms` and `faces`. `hdtd eval --parser faces` gives the accuracy.
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from timing import HDTD, json_lines, milliseconds  # isort: skip
import cv2
import numpy as np

from hdtcore import read_image
from hdtcore.arrays import Floats, Image
from hdtcore.faces.finder import Finder, Sketch, root_estimate, to_crop
from hdtcore.faces.labels import read_labels
from hdtcore.faces.markup import OUTER_EYE_CORNERS
from hdtcore.faces.model import FaceModel
from hdtcore.faces.parser import FaceParser
from hdtcore.faces.scoring import Score
from hdtcore.faces.trees import FIRST_UNARY
from hdtcore.faces.windows import FaceWindow
from hdtcore.models.archive import read_archive
from hdtd.commands.files import video_frames
from hdtd.traffic import write_clip

CLIPS = ("clm_default", "clm_head_motion", "clm_lighting", "clm_multi_face")
PARSE = [*HDTD, "parse", "--parser", "faces"]
RATE, ROUNDS = 30, 3


def peer_cost(peer: str, *arguments: object) -> float:
    """Return the peer's mean milliseconds for a frame."""
    return statistics.fmean(line["cpu_ms"] for line in json_lines(peer, *arguments))


def compare(name: str, rounds: Iterable[tuple[float, float]]) -> None:
    """Print the median of our time and of the peer's, over rounds in which they took turns."""
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name}: {ours:.2f} ms, peer {theirs:.2f} ms, ratio {ours / theirs:.2f}")


def time_stills(parser: FaceParser, clip: Path, peer: str, scratch: Path) -> None:
    """Time some 40 of a clip's frames as separate pictures."""
    images = [frame.colour() for frame in video_frames(clip)]
    images = images[:: len(images) // 40]
    paths = [scratch / f"{index}.png" for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(path, image)
    faces = max(1, round(statistics.fmean(len(parser.parse(image)) for image in images)))
    rounds = (
        (
            milliseconds(lambda: list(map(parser.parse, images))) / len(images),
            peer_cost(peer, "--max-faces", faces, *paths),
        )
        for _ in range(ROUNDS)
    )
    compare(f"stills of {clip.stem}, with {faces} face(s)", rounds)


def time_video(clip: Path, peer: str) -> None:
    """Time `hdtd parse`, with its decoding and output. Ten passes less one leave out start-up."""
    frames = sum(1 for _ in video_frames(clip))

    def cost(passes: int) -> float:
        return milliseconds(partial(subprocess.check_output, [*PARSE, *[str(clip)] * passes]))

    rounds = [
        ((cost(10) - cost(1)) / (9 * frames), peer_cost(peer, "--max-faces", 2, clip))
        for _ in range(ROUNDS)
    ]
    compare(f"video {clip.stem}", rounds)


def tracks(frames: Iterable[Image], peer: str, clip: Path) -> dict[str, Floats]:
    """Return each side's (frames, 68, 2) landmarks, after the first second."""
    write_clip(clip, frames, rate=RATE, crf=0)
    commands = {"hdtd": PARSE, "hdtd unsmoothed": [*PARSE, "--no-smoothing"], "peer": peer}
    return {
        name: np.array([line["faces"][0]["landmarks"] for line in json_lines(command, clip)[RATE:]])
        for name, command in commands.items()
    }


def measure_steadiness(still: Image, peer: str, clip: Path) -> None:
    """Print the jitter on a still face with sensor noise, and the lag behind a known swing."""
    rng = np.random.default_rng(0)

    def noisy(shift: float, sigma: float) -> Image:
        moved = cv2.warpAffine(
            still,
            np.array([[1, 0, shift], [0, 1, 0.0]]),
            still.shape[1::-1],
            borderMode=cv2.BORDER_REPLICATE,
        )
        return np.asarray((moved + rng.normal(0, sigma, moved.shape)).clip(0, 255), np.uint8)

    for sigma in (3, 10):
        for name, points in tracks((noisy(0, sigma) for _ in range(4 * RATE)), peer, clip).items():
            eyes = np.hypot(*np.subtract(*points.mean(0)[OUTER_EYE_CORNERS]))
            jitter = np.linalg.norm(np.diff(points, axis=0), axis=2).mean()
            print(
                f"jitter at noise {sigma}, {name}: {jitter:.3f} px, {jitter / eyes:.2%} of the eyes"
            )
    for hertz, reach in ((1.0, 60), (0.25, 20)):
        phases = 2 * np.pi * hertz * np.arange(5 * RATE) / RATE
        swing = (noisy(reach * np.sin(phase), 3) for phase in phases)
        for name, points in tracks(swing, peer, clip).items():
            response = points[..., 0].mean(1) @ np.exp(-1j * phases[RATE:]) * 1j
            lag = -np.angle(response) / (2 * np.pi * hertz)
            print(f"lag on a swing of {reach} px at {hertz} Hz, {name}: {1000 * lag:.1f} ms")


class RootAlone(Finder):
    """Takes the face's pose from the root's maps, and composes nothing."""

    def __call__(self, window: FaceWindow, maps: Floats, *, threshold: float) -> Sketch | None:
        """Return the face at the peak."""
        root, pose = root_estimate(maps)
        return Sketch(to_crop(window, pose), 0.0, root) if root > threshold else None


def measure_structure(model: FaceModel, folder: Path) -> None:
    """Print the dev figures without the HDT and without the trees, plain and partly hidden."""
    loose = model.tree_weights.copy()
    loose[:, FIRST_UNARY + len(model.trees.means[0]) :] = 0
    # All three keep the same test of presence, which cannot use the parse's energy.
    model = replace(model, presence=np.array([-1.0, 0.3, 0, 0.7]))
    parsers = {"whole": FaceParser(model), "root alone": FaceParser(model)}
    parsers["root alone"].finder = RootAlone(model.layouts, model.hdt_weights)
    parsers["no trees"] = FaceParser(replace(model, tree_weights=loose))
    for hidden, (name, parser) in itertools.product((False, True), parsers.items()):
        score, rng = Score(), np.random.default_rng(0)
        for label in read_labels(folder):
            image = read_image(folder / label.image)
            if hidden:
                known = np.array([point for point in label.points or () if point])
                (x, y), side = rng.choice(known).astype(int), int(0.2 * np.ptp(known, axis=0).max())
                image[max(y - side, 0) : y + side, max(x - side, 0) : x + side] = rng.integers(256)
            score.add_picture(label, parser.parse(image))
        print(
            "partly hidden," if hidden else "plain,",
            name,
            {k: v for k, v in score.cells().items() if v},
        )


def main() -> None:
    """Print every table."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--peer", help="without it, only the structure is measured")
    arguments = options.parse_args()
    model = FaceModel.from_archive(read_archive("faces"))
    if arguments.peer is None:
        measure_structure(model, arguments.data / "landmarks/dev")
        return
    parser, clips = FaceParser(model), [arguments.data / f"video/{name}.mp4" for name in CLIPS]
    parser.warm_up()
    with tempfile.TemporaryDirectory() as scratch:
        for clip in clips:
            time_stills(parser, clip, arguments.peer, Path(scratch))
            time_video(clip, arguments.peer)
        still = next(video_frames(clips[0])).colour()
        measure_steadiness(still, arguments.peer, Path(scratch) / "clip.mp4")


if __name__ == "__main__":
    main()

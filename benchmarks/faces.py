"""The face parser's accuracy, time and steadiness beside a peer, and what its structure adds.

    python benchmarks/faces.py DATA --peer "uv run faces_mediapipe.py"

The peer's command is given `--max-faces N` and pictures or one video, and prints a JSON line for
each frame with `cpu_ms` and `faces`.
"""

import argparse
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from timing import HDTD, json_lines, milliseconds, table  # isort: skip
import cv2
import numpy as np

from hdtcore import Stream, read_image
from hdtcore.arrays import Floats, Image
from hdtcore.faces.finder import Finder, Sketch, root_estimate, to_crop
from hdtcore.faces.labels import read_labels
from hdtcore.faces.model import FaceModel
from hdtcore.faces.parser import FaceParser
from hdtcore.faces.scoring import Score
from hdtcore.faces.trees import FIRST_UNARY
from hdtcore.faces.windows import FaceWindow
from hdtcore.models.archive import read_archive
from hdtd.commands.files import show_frame, video_frames
from hdtd.traffic import write_clip

CLIPS = {
    "clm_default": ("One face in a cluttered room", 1),
    "clm_head_motion": ("One face, turning", 1),
    "clm_lighting": ("One face in changing light", 1),
    "clm_multi_face": ("Three faces", 3),
}
"""What each shows, and how many faces the peer is told to look for."""
CROWDS = (0, 1, 2, 5, 10, 20, 50)
PARSE = [*HDTD, "parse", "--parser", "faces"]
RATE, ROUNDS = 30, 2

_TIMED_FRAMES = 1000  # of each clip, played over and over, so that start-up is a small part


def report_accuracy(parser: FaceParser, data: Path) -> None:
    """Print the figures of each source of development pictures, from a cold start."""
    scores = defaultdict[str, Score](Score)
    for folder in (data / "landmarks/dev", data / "scenes/dev"):
        for label in read_labels(folder):
            scores[label.source].add_picture(label, parser.parse(read_image(folder / label.image)))
    table(
        ["Source", *map(str.capitalize, Score().cells())],
        ([source, *score.cells().values()] for source, score in scores.items()),
    )


def time_clip(parser: FaceParser, clip: Path, peer: str, scratch: Path) -> list[str]:
    """Return a clip's row: the means of some rounds, in which hdtd and the peer take turns."""
    name, faces = CLIPS[clip.stem]
    frames = sum(1 for _ in video_frames(clip))
    passes = -(-_TIMED_FRAMES // frames)
    stills = [frame.colour() for frame in video_frames(clip) if frame.index % (frames // 40) == 0]
    paths = [scratch / f"{index}.bmp" for index in range(len(stills))]
    for path, still in zip(paths, stills, strict=True):
        cv2.imwrite(path, still)

    def command(*files: Path) -> float:
        return milliseconds(partial(subprocess.check_output, [*PARSE, *map(str, files)]))

    def theirs(*files: Path) -> float:
        lines = json_lines(peer, "--max-faces", faces, *files)
        return statistics.fmean(line["cpu_ms"] for line in lines)

    def one_round() -> tuple[float, ...]:
        return (
            milliseconds(lambda: list(map(parser.parse, stills))) / len(stills),
            theirs(*paths),
            milliseconds(lambda: sum(1 for _ in video_frames(clip))) / frames,
            (command(*[clip] * passes) - command(paths[0])) / (passes * frames),
            theirs(clip),
        )

    one, peer_one, decoding, video, peer_video = np.mean([one_round() for _ in range(ROUNDS)], 0)
    figures = [one, peer_one, one / peer_one, video, decoding, peer_video, video / peer_video]
    return [name, *(f"{figure:.2f}" for figure in (*figures, (video - decoding) / peer_video))]


def time_crowds(parser: FaceParser, data: Path) -> Iterator[list[object]]:
    """Yield a row for each number of portraits laid over a room, at 1280x720."""
    portraits, scenes = data / "landmarks/dev", data / "scenes/dev"
    labels = [label for label in read_labels(portraits) if label.source == "lfpw-test"]
    room = next(label for label in read_labels(scenes) if label.source == "houses")
    for count in CROWDS:
        image = cv2.resize(read_image(scenes / room.image), (1280, 720))
        for index, label in enumerate(labels[:count]):
            top, left = 144 * (index // 10), 128 * (index % 10)
            face = read_image(portraits / label.image)
            face = cv2.resize(face, (128, 128), interpolation=cv2.INTER_AREA)
            image[top : top + 128, left : left + 128] = face
        still = milliseconds(partial(parser.parse, image), 5)
        video = time_panning(parser, image)
        yield [count, len(parser.parse(image)), f"{still:.1f}", f"{video:.1f}"]


def time_panning(parser: FaceParser, image: Image) -> float:
    """Return a stream's milliseconds for a frame, in the second after it first sees a picture."""
    stream = Stream(parser)
    stream.process(image, 0)
    frames = [(np.roll(image, step // 2, axis=0), step / RATE) for step in range(1, RATE + 1)]
    return milliseconds(lambda: [stream.process(*frame) for frame in frames]) / RATE


def tracks(parser: FaceParser, frames: Iterable[Image], peer: str, clip: Path) -> list[Floats]:
    """Return (frames, 68, 2) landmarks after the first second: smoothed, not, and the peer's."""
    write_clip(clip, frames, rate=RATE, crf=0)
    decoded = list(video_frames(clip))
    streams = Stream(parser), Stream(parser, smoothing=False)
    ours = [[show_frame(own, frame).results[0].landmarks for frame in decoded] for own in streams]
    theirs = [line["faces"][0]["landmarks"] for line in json_lines(peer, clip)]
    return [np.array(points[RATE:]) for points in (*ours, theirs)]


def measure_steadiness(
    parser: FaceParser, still: Image, peer: str, clip: Path
) -> Iterator[list[str]]:
    """Yield the jitter on a still face with sensor noise, and the lag behind a known swing."""
    rng = np.random.default_rng(0)

    def noisy(shift: float, sigma: float) -> Image:
        moved = cv2.warpAffine(
            still,
            np.array([[1, 0, shift], [0, 1, 0.0]]),
            still.shape[1::-1],
            borderMode=cv2.BORDER_REPLICATE,
        )
        return cv2.add(moved, sigma * rng.standard_normal(moved.shape, np.float32), dtype=cv2.CV_8U)

    for sigma in (3, 10):
        row = [f"Jitter between frames of a still face, noise of {sigma} grey levels"]
        for points in tracks(parser, (noisy(0, sigma) for _ in range(3 * RATE)), peer, clip):
            row.append(f"{np.linalg.norm(np.diff(points, axis=0), axis=2).mean():.3f} px")
        yield row
    for hertz, reach in ((1.0, 60), (0.25, 20)):
        row = [f"Lag on a swing of {reach} px at {hertz:g} Hz"]
        phases = 2 * np.pi * hertz * np.arange(RATE + RATE / hertz) / RATE
        for points in tracks(parser, (noisy(reach * np.sin(at), 3) for at in phases), peer, clip):
            response = points[..., 0].mean(1) @ np.exp(-1j * phases[RATE:]) * 1j
            row.append(f"{-1000 * np.angle(response) / (2 * np.pi * hertz):.1f} ms")
        yield row


class RootAlone(Finder):
    """Takes the face's pose from the root's maps, and composes nothing."""

    def __call__(self, window: FaceWindow, maps: Floats, *, threshold: float) -> Sketch | None:
        """Return the face at the peak."""
        root, pose = root_estimate(maps)
        return Sketch(to_crop(window, pose), 0.0, root) if root > threshold else None


def measure_structure(model: FaceModel, folder: Path) -> Iterator[list[str]]:
    """Yield the figures without the HDT and without the trees, plain and partly hidden."""
    loose = model.tree_weights.copy()
    loose[:, FIRST_UNARY + len(model.trees.means[0]) :] = 0
    # All three keep the same test of presence, which cannot use the parse's energy.
    model = replace(model, presence=np.array([-1.0, 0.3, 0, 0.7]))
    parsers = {
        "Whole model": FaceParser(model),
        "Without the HDT": (uncomposed := FaceParser(model)),
        "Without the trees' displacement terms": FaceParser(replace(model, tree_weights=loose)),
    }
    uncomposed.finder = RootAlone(model.layouts, model.hdt_weights)
    for name, parser in parsers.items():
        plain, hidden, rng = Score(), Score(), np.random.default_rng(0)
        for label in read_labels(folder):
            image = read_image(folder / label.image)
            plain.add_picture(label, parser.parse(image))
            known = np.array([point for point in label.points or () if point])
            (x, y), side = rng.choice(known).astype(int), int(0.2 * np.ptp(known, axis=0).max())
            image[max(y - side, 0) : y + side, max(x - side, 0) : x + side] = rng.integers(256)
            hidden.add_picture(label, parser.parse(image))
        shown = ("error", "profile failures")
        yield [name, *(score.cells()[cell] for score in (plain, hidden) for cell in shown)]


def report(data: Path, peer: str | None) -> None:
    """Print every table, or without a peer's command those that need none."""
    data = data / "faces"
    model = FaceModel.from_archive(read_archive("faces"))
    parser, clips = FaceParser(model), [data / f"video/{name}.mp4" for name in CLIPS]
    parser.warm_up()
    report_accuracy(parser, data)
    if peer is not None:
        with tempfile.TemporaryDirectory() as folder:
            video = ["Video: ms", "Its decoding", "Peer", "Ratio", "Without decoding"]
            table(
                ["Clip", "Stills: ms", "Peer", "Ratio", *video],
                (time_clip(parser, clip, peer, Path(folder)) for clip in clips),
            )
            still = next(video_frames(clips[0])).colour()
            table(
                ["", "hdtd", "Without smoothing", "Peer"],
                measure_steadiness(parser, still, peer, Path(folder) / "clip.mp4"),
            )
    table(["Portraits", "Faces", "Still: ms", "`Stream`: ms a frame"], time_crowds(parser, data))
    table(
        ["", "Error", "Profile failures", "Partly hidden: error", "Profile failures"],
        measure_structure(model, data / "landmarks/dev"),
    )


def main() -> None:
    """Print the tables for the command line's data and peer."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--peer")
    arguments = options.parse_args()
    report(arguments.data, arguments.peer)


if __name__ == "__main__":
    main()

"""`hdtd parse`: files in, the daemon's messages out."""

import time
from collections.abc import Sequence
from pathlib import Path

import cv2

from hdtcore import DataError, Parser, Stream, Update, read_image
from hdtcore.arrays import Image
from hdtcore.results import Found
from hdtd.commands.common import load_parser, print_message
from hdtd.commands.files import is_video, media_under, video_frames
from hdtd.drawing import draw_results
from hdtd.errors import complain
from hdtd.messages import Reporter
from hdtd.wire import Stamp


def parse_paths(
    name: str, paths: Sequence[Path], *, draw: Path | None, crops: bool, smoothing: bool
) -> bool:
    """Parse every file, whatever is wrong with the others, and say whether all were read."""
    parser, files, clean = load_parser(name), [], True
    for path in paths:
        try:
            files += media_under(path) if path.is_dir() else [path]
        except DataError as error:
            complain(error)
            clean = False
    sketchbook = _Sketchbook(draw, files) if draw is not None else None
    reporters: dict[Path, Reporter] = {}
    for path in files:
        reporter = reporters.setdefault(path, Reporter(str(path), print_message, replay=True))
        try:
            if is_video(path):
                _parse_video(Stream(parser, smoothing=smoothing), path, reporter, sketchbook)
            else:
                _parse_picture(parser, path, reporter, sketchbook, crop=crops)
        except DataError as error:
            complain(error)
            clean = False
    return clean


class _Sketchbook:
    """Writes drawings under names that overwrite neither an input nor one another."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self._taken = {
            path.name.lower() for path in inputs if path.resolve().parent == self._folder
        }

    def add(self, stem: str, picture: Image, results: Sequence[Found]) -> None:
        name, copy = f"{stem}.jpg", 1
        while name.lower() in self._taken:
            copy += 1
            name = f"{stem}-{copy}.jpg"
        self._taken.add(name.lower())
        draw_results(picture, results)
        (self._folder / name).write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())


def _parse_picture(
    parser: Parser[Found],
    path: Path,
    reporter: Reporter,
    sketchbook: _Sketchbook | None,
    *,
    crop: bool,
) -> None:
    grey = read_image(path)
    stamp = Stamp(0, 0.0, time.time(), grey.shape[1], grey.shape[0])
    results = parser.parse_crop(grey) if crop else parser.parse(grey)
    reporter.frame(stamp, {parser.kind: Update(results, [])})
    if sketchbook is not None:
        sketchbook.add(path.stem, read_image(path, colour=True), results)


def _parse_video(
    stream: Stream[Found], path: Path, reporter: Reporter, sketchbook: _Sketchbook | None
) -> None:
    began = time.time()
    try:
        for frame in video_frames(path):
            height, width = frame.grey.shape
            update = stream.process(frame.grey, frame.pts)
            reporter.frame(
                Stamp(frame.index, frame.pts, began + frame.pts, width, height),
                {stream.kind: update},
            )
            if sketchbook is not None and update.results:
                sketchbook.add(f"{path.stem}_{frame.index:06}", frame.colour(), update.results)
    finally:  # a truncated file's vehicles still end
        reporter.vehicles(stream.end())

"""`hdtd parse`: files in, the daemon's messages out."""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from PIL.PngImagePlugin import PngInfo

from hdtcore import DataError, Parser, Stream, Update, read_image
from hdtcore.arrays import Image
from hdtcore.parsers import COLOUR_KINDS
from hdtcore.results import Found
from hdtd.commands.common import View, load_parser, print_message
from hdtd.commands.files import is_video, media_under, show_frame, video_frames
from hdtd.drawing import draw_results, tint
from hdtd.errors import UsageError, complain
from hdtd.messages import Reporter
from hdtd.wire import Stamp

_SIGNATURE = "written by hdtd parse"


def parse_paths(
    name: str,
    paths: Sequence[Path],
    *,
    draw: Path | None,
    masks: Path | None,
    crops: bool,
    view: View,
) -> bool:
    """Parse every file, whatever is wrong with the others, and say whether all were read."""
    parser, files, clean = load_parser(name), [], True
    if masks is not None and parser.kind not in COLOUR_KINDS:
        raise UsageError(f"--masks is for models of objects or regions, not of {parser.kind}")
    for path in paths:
        try:
            files += media_under(path) if path.is_dir() else [path]
        except DataError as error:
            complain(error)
            clean = False
    pictures = _Pictures(parser, *(_Album(own, files) if own else None for own in (draw, masks)))
    reporters: dict[Path, Reporter] = {}
    for path in files:
        camera = os.fsencode(path).decode(errors="replace")
        reporter = reporters.setdefault(path, Reporter(camera, print_message, replay=True))
        try:
            if is_video(path):
                _parse_video(view.stream(parser), path, reporter, pictures)
            else:
                _parse_picture(parser, view, path, reporter, pictures, crop=crops)
        except DataError as error:
            complain(error)
            clean = False
    return clean


class _Album:
    """Writes pictures under names that overwrite nothing but its own from an earlier run."""

    def __init__(self, folder: Path, inputs: Sequence[Path]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder.resolve()
        self._taken = {
            path.name.lower() for path in inputs if path.resolve().parent == self._folder
        }

    def add(self, stem: str, suffix: str, picture: Image) -> None:
        name, copy = stem + suffix, 1
        while name.lower() in self._taken or _is_a_users(self._folder / name):
            copy += 1
            name = f"{stem}-{copy}{suffix}"
        self._taken.add(name.lower())
        note = PngInfo()
        note.add_text("comment", _SIGNATURE)
        pixels = PIL.Image.fromarray(picture if picture.ndim == 2 else picture[..., ::-1])
        pixels.save(self._folder / name, quality=92, comment=_SIGNATURE, pnginfo=note)


def _is_a_users(path: Path) -> bool:
    """Say whether a file is there that `_Album` did not write, such as a mask drawn by hand."""
    if not path.exists():
        return False
    with path.open("rb") as file:
        return _SIGNATURE.encode() not in file.read(200)


class _Pictures:
    """Writes the drawings and masks that were asked for."""

    def __init__(self, parser: Any, drawings: _Album | None, masks: _Album | None) -> None:
        self._parser, self._drawings, self._masks = parser, drawings, masks

    def add(self, stem: str, colour: Callable[[], Image], results: Sequence[Found]) -> None:
        if self._drawings is None and self._masks is None:
            return
        picture, layers = colour(), []
        if self._parser.kind == "regions":
            layers = [self._parser.segment(picture)]
        elif self._parser.kind == "objects":
            shown = results if self._drawings else results[:1]
            layers = [self._parser.segment(picture, found) for found in shown]
        if self._masks is not None:
            mask = layers[0] if layers else np.zeros(picture.shape[:2], np.uint8)
            self._masks.add(stem, ".png", np.uint8(255) * mask if mask.dtype == bool else mask)
        if self._drawings is not None:
            picture = picture.copy()
            for layer in layers:
                tint(picture, layer)
            draw_results(picture, results)
            self._drawings.add(stem, ".jpg", picture)


def _parse_picture(
    parser: Parser[Found],
    view: View,
    path: Path,
    reporter: Reporter,
    pictures: _Pictures,
    *,
    crop: bool,
) -> None:
    image = read_image(path, colour=parser.kind in COLOUR_KINDS)
    stamp = Stamp(0, 0.0, time.time(), image.shape[1], image.shape[0])
    results = view.parse(parser, image, crop=crop)
    reporter.frame(stamp, {parser.kind: Update(results, [])})
    pictures.add(
        path.stem, lambda: image if image.ndim > 2 else read_image(path, colour=True), results
    )


def _parse_video(
    stream: Stream[Found], path: Path, reporter: Reporter, pictures: _Pictures
) -> None:
    stream.origin = began = time.time()
    try:
        for frame in video_frames(path):
            update = show_frame(stream, frame)
            reporter.frame(
                Stamp(frame.index, frame.pts, began + frame.pts, *frame.size),
                {stream.kind: update},
            )
            for event in update.events:
                reporter.vehicle(event)
            if update.results:
                pictures.add(f"{path.stem}_{frame.index:06}", frame.colour, update.results)
    finally:  # a truncated file's vehicles still end
        for event in stream.end():
            reporter.vehicle(event)

"""`hdtd zone`: a polygon round one class of a region model, for a fixed camera."""

import itertools
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from hdtcore import HdtError, read_image
from hdtcore.arrays import Image
from hdtcore.regions.parser import RegionParser
from hdtcore.regions.zones import suggest_polygon
from hdtd.commands.common import load_parser
from hdtd.commands.files import is_video, media_under, video_frames
from hdtd.errors import CommandError, UsageError

_MOST_FRAMES = 60


def print_zone(name: str, paths: Sequence[Path], classes: Sequence[str]) -> None:
    """Print the polygon as a line of TOML, in units of the frame's width and height."""
    parser = load_parser(name)
    if not isinstance(parser, RegionParser):
        raise UsageError(f"--parser: expected a model of regions, got one of {parser.kind}")
    labels = [label.lower() for label in parser.labels]
    if unknown := [wanted for wanted in classes if wanted.lower() not in labels]:
        raise UsageError(f"--class: no {unknown[0]!r}; the model has {', '.join(parser.labels)}")
    try:
        frames = itertools.islice(_frames(paths), _MOST_FRAMES)
        indices = [labels.index(wanted.lower()) for wanted in classes]
        polygon = suggest_polygon(map(parser.segment, frames), indices)
    except HdtError as error:
        raise CommandError(str(error)) from error
    print("polygon =", json.dumps(polygon))


def _frames(paths: Sequence[Path]) -> Iterator[Image]:
    """Yield each picture, and a frame from each second of a video."""
    for path in itertools.chain(*(media_under(own) if own.is_dir() else [own] for own in paths)):
        if not is_video(path):
            yield read_image(path, colour=True)
            continue
        for _, second in itertools.groupby(video_frames(path), lambda frame: int(frame.pts)):
            yield next(second).colour()

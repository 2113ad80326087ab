"""How `hdtd eval` reads a folder's labels and scores a file, for each kind of parser."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from hdtcore import DataError, Parser, Stream, read_image
from hdtcore.faces import labels as face_labels
from hdtcore.faces import scoring as face_scoring
from hdtcore.masks import pair_files, read_label_image
from hdtcore.objects import labels as object_labels
from hdtcore.objects import scoring as object_scoring
from hdtcore.objects.diagnostics import true_leaves
from hdtcore.objects.parser import ObjectParser
from hdtcore.plates import labels as plate_labels
from hdtcore.plates import scoring as plate_scoring
from hdtcore.regions import scoring as region_scoring
from hdtcore.regions.parser import RegionParser
from hdtcore.regions.training import discovered_names
from hdtd.commands.common import View
from hdtd.commands.files import show_frame, video_frames
from hdtd.report import Report

log = logging.getLogger(__name__)


class Score(Protocol):
    """What the kinds' scores have in common."""

    mistakes: list[str]

    def figures(self) -> Mapping[str, Any]:
        """Return the figures by name."""

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading."""


@dataclass(slots=True)
class Row:
    """A score, and the CPU time that its frames took, decoding aside."""

    score: Any
    frames: int = 0
    seconds: float = 0.0

    def figures(self) -> dict[str, object]:
        """Return the score's, with the time."""
        return {**self.score.figures(), "cpu_ms": round(self._milliseconds, 3)}

    def cells(self) -> dict[str, str]:
        """Likewise."""
        return {**self.score.cells(), "ms": f"{self._milliseconds:.1f}"}

    @property
    def _milliseconds(self) -> float:
        return 1000 * self.seconds / max(self.frames, 1)


Rows = Sequence[Row]


@dataclass(frozen=True, slots=True)
class Trial:
    """Each file's source, with what parses it and adds it to some rows; and what to do last."""

    cases: list[tuple[str, Callable[[Rows], None]]]
    new_score: Callable[[], Score]
    finish: Callable[[Row], None] = lambda _total: None


def make_trial(
    parser: Parser[Any], view: View, folder: Path, *, points: Path | None, report: Path | None
) -> Trial:
    """Read a folder's labels as those of this parser's kind, or raise DataError."""
    if isinstance(parser, ObjectParser):
        return _object_trial(parser, object_labels.read_folder(folder, points), report)
    if isinstance(parser, RegionParser):
        if parser.labels == discovered_names(len(parser.labels)):
            raise DataError(f"{folder}: this model found its own classes, which no labels name")
        pairs = pair_files(folder / "images", folder / "masks")
        return Trial(
            [("", partial(_regions, parser, *pair)) for pair in pairs], region_scoring.Score
        )
    if parser.kind == "faces":
        faces = face_labels.read_labels(folder)
        cases = [(own.source, partial(_picture, parser.parse, folder, own)) for own in faces]
        return Trial([*cases], face_scoring.Score)
    trial = Trial([], plate_scoring.Score)
    for label in plate_labels.read_labels(folder):
        parse = partial(view.parse, parser, crop=label.text is not None)
        attempt = (
            partial(_clip, partial(view.stream, parser))
            if label.video
            else partial(_picture, parse)
        )
        trial.cases.append((label.source, partial(attempt, folder, label)))
    return trial


@contextlib.contextmanager
def _timed(rows: Rows) -> Iterator[None]:
    began = time.process_time()
    yield
    seconds = time.process_time() - began
    for row in rows:
        row.frames, row.seconds = row.frames + 1, row.seconds + seconds


def _picture(
    parse: Callable[..., object],
    folder: Path,
    label: plate_labels.Label | face_labels.Label,
    rows: Rows,
) -> None:
    image = read_image(folder / str(label.image))
    with _timed(rows):
        found = parse(image)
    for row in rows:
        row.score.add_picture(label, found)


def _clip(
    new_stream: Callable[[], Stream[Any]], folder: Path, label: plate_labels.Label, rows: Rows
) -> None:
    stream, updates = new_stream(), []
    for frame in video_frames(folder / label.file):
        with _timed(rows):
            updates.append(show_frame(stream, frame))
    reads = [read for update in updates for read in update.results]
    events = [event for update in updates for event in update.events] + stream.end()
    for row in rows:
        row.score.add_clip(label, reads, [event for event in events if event.state == "confirmed"])


def _regions(parser: RegionParser, picture: Path, mask: Path, rows: Rows) -> None:
    image = read_image(picture, colour=True)
    truth = read_label_image(mask, image.shape)
    with _timed(rows):
        labels = parser.segment(image)
    for row in rows:
        row.score.add(truth, labels, picture.name)


def _object_trial(
    parser: ObjectParser, labels: list[object_labels.Label], out: Path | None
) -> Trial:
    report = Report(parser) if out else None

    def attempt(label: object_labels.Label, rows: Rows) -> None:
        example, name = label.example(parser.model.label), label.image.name
        if label.points is not None and len(label.points) != parser.model.structure.leaves:
            raise DataError(
                f"{name}: expected {parser.model.structure.leaves} points, got {len(label.points)}"
            )
        with _timed(rows):
            found = next(iter(parser.parse(example.image)), None)
            mask = parser.segment(example.image, found) if found else np.zeros_like(example.mask)
        for row in rows:
            if label.box is not None:
                row.score.add_box(name, label.box, found)
            elif not example.mask.any():
                row.score.add_empty(name, found)
            else:
                row.score.add_mask(name, example.mask, mask)
                if found:
                    row.score.add_leaves(true_leaves(parser.model, example), found)
        if report:
            report.add(example, found, mask)

    def finish(total: Row) -> None:
        if report and out:
            log.info("the report is %s", report.write(out, total.cells()))

    return Trial([("", partial(attempt, label)) for label in labels], object_scoring.Score, finish)

"""`hdtd eval`: a parser's score on labelled pictures or clips."""

import json
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hdtcore import DataError, Parser, Stream, read_image
from hdtcore.faces import labels as face_labels
from hdtcore.faces import scoring as face_scoring
from hdtcore.plates import labels as plate_labels
from hdtcore.plates import scoring as plate_scoring
from hdtd.commands.common import load_parser
from hdtd.commands.files import video_frames
from hdtd.errors import UsageError, complain

_Label = plate_labels.Label | face_labels.Label


class _Score(Protocol):
    mistakes: list[str]

    def add_picture(self, label: Any, found: Sequence[Any], /) -> None: ...

    def figures(self) -> dict[str, Any]: ...

    def cells(self) -> dict[str, str]: ...


_KINDS: dict[str, tuple[Callable[[Path], Sequence[_Label]], Callable[[], _Score]]] = {
    "plates": (plate_labels.read_labels, plate_scoring.Score),
    "faces": (face_labels.read_labels, face_scoring.Score),
}


@dataclass(slots=True)
class _Row:
    """A score, and the CPU time that its frames took, decoding aside."""

    score: _Score
    frames: int = 0
    seconds: float = 0.0

    @property
    def milliseconds(self) -> float:
        return 1000 * self.seconds / max(self.frames, 1)

    def figures(self) -> dict[str, object]:
        return self.score.figures() | {"cpu_ms": round(self.milliseconds, 3)}


def evaluate_folder(name: str, folder: Path, *, as_json: bool, errors: bool) -> bool:
    """Print the score over all files and for each source, and say whether all were read."""
    parser = load_parser(name)
    read_labels, new_score = _KINDS[parser.kind]
    try:
        labels = read_labels(folder)
    except DataError as error:
        raise UsageError(f"{error} (read as labels of {parser.kind})") from error
    parser.warm_up()
    total, clean = _Row(new_score()), True
    sources = defaultdict[str, _Row](lambda: _Row(new_score()))
    for label in labels:
        rows = (total, sources[label.source])
        try:
            if isinstance(label, plate_labels.Label) and label.video is not None:
                _score_clip(parser, folder, label, rows)
            else:
                _score_picture(parser, folder, label, rows)
        except DataError as error:
            complain(error)
            clean = False
    if as_json:
        mistakes = {"mistakes": total.score.mistakes} if errors else {}
        by_source = {source: row.figures() for source, row in sources.items()}
        print(json.dumps({**total.figures(), **mistakes, "sources": by_source}))
    else:
        _print_table([*(sorted(sources.items()) if len(sources) > 1 else []), ("all", total)])
        if errors:
            print(*total.score.mistakes, sep="\n")
    return clean


def _score_picture(parser: Parser[Any], folder: Path, label: _Label, rows: Sequence[_Row]) -> None:
    image = read_image(folder / str(label.image))
    is_crop = isinstance(label, plate_labels.Label) and label.text is not None
    began = time.process_time()
    found = parser.parse_crop(image) if is_crop else parser.parse(image)
    seconds = time.process_time() - began
    for row in rows:
        row.score.add_picture(label, found)
        row.frames, row.seconds = row.frames + 1, row.seconds + seconds


def _score_clip(
    parser: Parser[Any], folder: Path, label: plate_labels.Label, rows: Sequence[_Row]
) -> None:
    stream, updates, seconds = Stream(parser), [], 0.0
    for frame in video_frames(folder / label.file):
        began = time.process_time()
        updates.append(stream.process(frame.grey, frame.pts))
        seconds += time.process_time() - began
    reads = [read for update in updates for read in update.results]
    events = [event for update in updates for event in update.events] + stream.end()
    for row in rows:
        assert isinstance(row.score, plate_scoring.Score)
        row.score.add_clip(label, reads, [event for event in events if event.state == "confirmed"])
        row.frames, row.seconds = row.frames + len(updates), row.seconds + seconds


def _print_table(rows: list[tuple[str, _Row]]) -> None:
    lines = [row.score.cells() | {"ms": f"{row.milliseconds:.1f}"} for _, row in rows]
    headings = [heading for heading, cell in lines[-1].items() if cell]
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    table = Table(Column("source", overflow="fold"), *columns, box=None, pad_edge=False)
    for (name, _), line in zip(rows, lines, strict=True):
        table.add_row(Text(name), *(line[heading] or "-" for heading in headings))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)

"""`hdtd eval`: a parser's score on labelled scenes, crops or clips."""

import json
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hdtcore import DataError, Parser, Stream, read_image
from hdtcore.plates.labels import Label, read_labels
from hdtcore.plates.scoring import Score
from hdtd.commands.common import load_parser
from hdtd.commands.files import video_frames
from hdtd.errors import UsageError, complain


@dataclass(slots=True)
class _Row:
    """A score, and the CPU time that its frames took, decoding aside."""

    score: Score = field(default_factory=Score)
    frames: int = 0
    seconds: float = 0.0

    @property
    def milliseconds(self) -> float:
        return 1000 * self.seconds / max(self.frames, 1)


def evaluate_folder(name: str, folder: Path, *, as_json: bool, errors: bool) -> bool:
    """Print the score over all files and for each source, and say whether all were read."""
    try:
        labels = read_labels(folder)
    except DataError as error:
        raise UsageError(str(error)) from error
    parser = load_parser(name)
    parser.warm_up()
    total, sources, clean = _Row(), defaultdict[str, _Row](_Row), True
    for label in labels:
        rows = (total, sources[label.source])
        try:
            (_score_picture if label.video is None else _score_clip)(parser, folder, label, rows)
        except DataError as error:
            complain(error)
            clean = False
    if as_json:
        by_source = {source: _figures(row, errors=False) for source, row in sources.items()}
        print(json.dumps({**_figures(total, errors=errors), "sources": by_source}))
    else:
        _print_table([*(sorted(sources.items()) if len(sources) > 1 else []), ("all", total)])
        if errors:
            print(*total.score.mistakes, sep="\n")
    return clean


def _score_picture(parser: Parser, folder: Path, label: Label, rows: tuple[_Row, ...]) -> None:
    image = read_image(folder / label.file)
    began = time.process_time()
    reads = parser.parse(image) if label.text is None else parser.parse_crop(image)
    seconds = time.process_time() - began
    for row in rows:
        row.score.add_picture(label, reads)
        row.frames, row.seconds = row.frames + 1, row.seconds + seconds


def _score_clip(parser: Parser, folder: Path, label: Label, rows: tuple[_Row, ...]) -> None:
    stream, updates, seconds = Stream(parser), [], 0.0
    for frame in video_frames(folder / label.file):
        began = time.process_time()
        updates.append(stream.process(frame.grey, frame.pts))
        seconds += time.process_time() - began
    reads = [read for update in updates for read in update.results]
    events = [event for update in updates for event in update.events] + stream.end()
    for row in rows:
        row.score.add_clip(label, reads, [event for event in events if event.state == "confirmed"])
        row.frames, row.seconds = row.frames + len(updates), row.seconds + seconds


def _figures(row: _Row, *, errors: bool) -> dict[str, object]:
    figures = {
        key: value for key, value in asdict(row.score).items() if errors or key != "mistakes"
    }
    return {**figures, "cpu_ms": round(row.milliseconds, 3)}


def _print_table(rows: list[tuple[str, _Row]]) -> None:
    headings = ("files", "plates", "found", "exact", "wrong at ≥ 0.9", "false", "ms")
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    table = Table(Column("source", overflow="fold"), *columns, box=None, pad_edge=False)
    for name, row in rows:
        score = row.score
        shares = [
            f"{count / score.plates:.1%}" if score.plates else "-"
            for count in (score.found, score.exact)
        ]
        wrong = f"{score.confident_wrong} of {score.confident}"
        table.add_row(
            Text(name),
            str(score.files),
            str(score.plates),
            *shares,
            wrong,
            str(score.false),
            f"{row.milliseconds:.1f}",
        )
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)

"""`hdtd eval`: a parser's score on labelled pictures or clips."""

import json
from collections import defaultdict
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from hdtcore import DataError
from hdtd.commands.common import View, load_parser
from hdtd.commands.trials import Row, make_trial
from hdtd.errors import UsageError, complain


def evaluate_folder(
    name: str,
    view: View,
    folder: Path,
    *,
    as_json: bool,
    errors: bool,
    points: Path | None,
    report: Path | None,
) -> bool:
    """Print the score over all files and for each source, and say whether all were read."""
    parser = load_parser(name)
    if parser.kind != "objects" and (points or report):
        raise UsageError(
            f"--points and --report are for objects, and this model is of {parser.kind}"
        )
    try:
        trial = make_trial(parser, view, folder, points=points, report=report)
    except DataError as error:
        raise UsageError(f"{error} (read as labels of {parser.kind})") from error
    parser.warm_up()
    total, clean = Row(trial.new_score()), True
    sources = defaultdict[str, Row](lambda: Row(trial.new_score()))
    for source, attempt in trial.cases:
        try:
            attempt((total, sources[source]))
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
    trial.finish(total)
    return clean


def _print_table(rows: list[tuple[str, Row]]) -> None:
    lines = [row.cells() for _, row in rows]
    headings = [heading for heading, cell in lines[-1].items() if cell]
    columns = [Column(heading, justify="right", no_wrap=True) for heading in headings]
    table = Table(Column("source", overflow="fold"), *columns, box=None, pad_edge=False)
    for (name, _), line in zip(rows, lines, strict=True):
        table.add_row(Text(name), *(line[heading] or "-" for heading in headings))
    console = Console()
    console.width = console.width if console.is_terminal else 160
    console.print(table)

"""Tables as spreadsheets really save them."""

import csv
import io
from collections.abc import Collection, Mapping
from pathlib import Path

from hdtcore.errors import DataError
from hdtcore.labels import read_text

_SEPARATORS = ",;\t|"
_HEADINGS_WITHIN = 100  # rows


def read_table(
    path: Path, required: Collection[str], synonyms: Mapping[str, str] | None = None
) -> list[tuple[int, dict[str, str]]]:
    """Return each row's line number, and its cells by heading in lower case.

    The separator is whichever shows a row with the required headings. Rows above that one, such as
    a title, and empty rows are left out. Underscores in a heading are spaces, and
    `synonyms` renames it.

    Raises:
        DataError: The file cannot be read, or no row has those headings.
    """
    text, lone = read_text(path), None

    def headings_of(row: list[str]) -> list[str]:
        names = (" ".join(cell.lower().replace("_", " ").split()) for cell in row)
        return [(synonyms or {}).get(name, name) for name in names]

    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise DataError(f"{path}, line {reader.line_num}: {error}") from error
        for index, (_, row) in enumerate(rows[:_HEADINGS_WITHIN]):
            if set(required) <= set(headings := headings_of(row)):
                if sum(map(bool, headings)) > 1:
                    return _by_heading(path, headings, rows[index + 1 :])
                # A word alone may be a title, above the true headings.
                lone = lone or (headings, rows[index + 1 :])
    if lone is None:
        raise DataError(f"{path}: expected a row of headings with {', '.join(required)}")
    return _by_heading(path, *lone)


def _by_heading(
    path: Path, headings: list[str], rows: list[tuple[int, list[str]]]
) -> list[tuple[int, dict[str, str]]]:
    if rows and rows[-1][1]:  # the empty line that was added at the end is inside a cell
        start = f"after line {rows[-2][0]}" if len(rows) > 1 else "in the first row"
        raise DataError(f"{path}: a quotation mark {start} is never closed")
    if twice := [own for own in headings if own and headings.count(own) > 1]:
        raise DataError(f"{path}: two columns are called {twice[0]!r}; keep one")
    return [
        (line, dict(zip(headings, cells + [""] * len(headings), strict=False)))
        for line, cells in rows
        if any(cells)
    ]

"""Tables as spreadsheets really save them."""

import csv
import io
from collections.abc import Collection, Mapping
from pathlib import Path

from hdtcore.errors import DataError
from hdtcore.labels import read_text

_SEPARATORS = ",;\t|"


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
    text = read_text(path)
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise DataError(f"{path}, line {reader.line_num}: {error}") from error
        for index, (_, row) in enumerate(rows):
            names = (" ".join(cell.lower().replace("_", " ").split()) for cell in row)
            if set(required) <= set(headings := [(synonyms or {}).get(own, own) for own in names]):
                if twice := [own for own in headings if own and headings.count(own) > 1]:
                    raise DataError(f"{path}: two columns are called {twice[0]!r}; keep one")
                return [
                    (line, dict(zip(headings, cells + [""] * len(headings), strict=False)))
                    for line, cells in rows[index + 1 :]
                    if any(cells)
                ]
    raise DataError(f"{path}: expected a row of headings with {', '.join(required)}")

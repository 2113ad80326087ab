"""Lists of known plates, from CSV as spreadsheets save it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from hdtcore.errors import DataError
from hdtcore.plates.alphabet import MAX_CHARACTERS, fold
from hdtcore.tables import read_table

MAX_BYTES = 32 * 2**20

_HEADINGS = {
    "plate": (
        "plates",
        "licence plate",
        "license plate",
        "number plate",
        "plate number",
        "registration",
    ),
    "name": ("owner", "driver"),
    "valid from": ("from", "start", "start date"),
    "valid until": (
        "until",
        "valid to",
        "to",
        "end",
        "end date",
        "expires",
        "expiry",
        "expiry date",
    ),
}
_SEPARATORS = re.compile(r"[\s.·_\u2010-\u2015-]")
_ANY_DATE = re.compile(r"\d{4}([./-])\d\d?\1\d\d?\b|\d\d?([./-]) ?\d\d?\2 ?\d{2,4}\b")
_DAY_FIRST_OR_NOT = re.compile(
    r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4})(?: (\d{1,2}):(\d\d)(?::\d\d)?)?"
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A known plate. It is valid from one time up to another, in seconds since the epoch."""

    text: str
    name: str
    valid_from: float
    valid_until: float


@dataclass(frozen=True, slots=True)
class PlateList:
    """A list's entries by text, and what is wrong with its rows. That names lines, never plates."""

    entries: Mapping[str, list[Entry]]
    problems: tuple[str, ...]

    def find(self, spellings: Iterable[str], time: float) -> Entry | None:
        """Return an entry that is valid at this time and has exactly one of these texts."""
        listed = (entry for text in sorted(spellings) for entry in self.entries.get(text, ()))
        return next(
            (entry for entry in listed if entry.valid_from <= time < entry.valid_until), None
        )


def read_list(path: Path) -> PlateList:
    """Read a file with the heading `plate`, and perhaps `name`, `valid from` and `valid until`.

    A row that cannot be trusted is left out and reported, so that it opens no gate.

    Raises:
        DataError: The file as a whole cannot be read.
    """
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
    synonyms = {other: heading for heading, others in _HEADINGS.items() for other in others}
    rows = read_table(path, ["plate"], synonyms)
    entries, problems = defaultdict[str, list[Entry]](list), []
    # Ignoring a column of dates would make passes last for ever.
    for heading in rows[0][1].keys() - _HEADINGS.keys() if rows else ():
        if re.search(r"valid|expir|until|\b(till|ends?)\b", heading):
            raise DataError(f"{path}: call the column {heading!r} 'valid from' or 'valid until'")
        if "valid until" not in rows[0][1] and any(
            _ANY_DATE.match(row.get(heading, "")) for _, row in rows
        ):
            raise DataError(
                f"{path}: the column {heading!r} holds dates; call it 'valid until' if passes end"
                " then, or else add an empty column of that name"
            )
    first_lines: dict[str, tuple[int, str, str]] = {}
    for line, row in rows:
        try:
            entry = _entry(row)
        except ValueError as error:
            problems.append(f"line {line} is left out: {error}")
            continue
        entries[entry.text].append(entry)
        written = row["plate"].upper(), entry.name
        first, *other = first_lines.setdefault(fold(entry.text), (line, *written))
        if tuple(other) != written:
            problems.append(f"lines {first} and {line} are plates that a camera may not tell apart")
    return PlateList(dict(entries), tuple(problems))


def _entry(row: Mapping[str, str]) -> Entry:
    text = _SEPARATORS.sub("", row["plate"])
    if not text:
        raise ValueError("it has no plate")
    if not re.fullmatch(r"[A-Za-z0-9]+", text):
        raise ValueError("its plate would lose characters; write it in A-Z and 0-9 as it is read")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"its plate has over {MAX_CHARACTERS} characters")
    start, end = row.get("valid from"), row.get("valid until")
    return Entry(
        text.upper(),
        row.get("name", ""),
        _time(start, whole_day=False) if start else float("-inf"),
        _time(end, whole_day=True) if end else float("inf"),
    )


def _time(text: str, *, whole_day: bool) -> float:
    """Read a local date or time. With `whole_day`, a date alone means that day's end."""
    if written := _DAY_FIRST_OR_NOT.fullmatch(text):
        day, month = int(written[1]), int(written[3])
        if written[2] != "." and day != month and max(day, month) <= 12:
            raise ValueError("its date may have the day or the month first; write it as 2027-01-31")
        day, month = (month, day) if month > 12 else (day, month)
        clock = f" {int(written[5]):02}:{written[6]}" if written[5] else ""
        text = f"{written[4]}-{month:02}-{day:02}{clock}"
    try:
        moment = datetime.fromisoformat(text.replace("/", "-"))
        return (moment + timedelta(days=whole_day and ":" not in text)).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("its date is not understood; write it as 2027-01-31") from None

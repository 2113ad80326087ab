"""What the plates before a camera usually look like: shipped by country, or written by a user.

In a pattern, `@` is a letter, `#` a digit and `?` either. A letter or digit stands for itself, and
`[A-HK1-9]` for one of a set. `{3}` or `{1,3}` repeats what precedes it. Spaces and hyphens are
ignored, and so is letter case.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from hdtcore.errors import ParameterError
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS
from hdtcore.plates.countries import ALIASES, COUNTRIES

MAX_PATTERNS = 64
"""The most countries, and the most patterns, in one call of `formats_for`."""
MAX_PATTERN_LENGTH = 200

_DIGITS, _LETTERS = ALPHABET[:10], ALPHABET[10:]
_CLASSES = {"#": _DIGITS, "@": _LETTERS, "?": ALPHABET} | {one: one for one in ALPHABET}
_TERM = re.compile(r"-*(?P<atom>\[[^\[\]]*\]|[^-])(?:\{(?P<count>[^{}]*)\})?")


class Place(NamedTuple):
    """The characters that may stand at one place of a text, and whether it may be left out."""

    characters: str
    optional: bool


@dataclass(frozen=True, slots=True)
class Format:
    """One layout of a plate's text. A country with several has as many formats of one name.

    Attributes:
        name: The country's code, or a user's pattern as it was written.
        pattern: See the module's description.

    Raises:
        ParameterError: The pattern is faulty.
    """

    name: str
    pattern: str

    def __post_init__(self) -> None:
        places_of(self.pattern)

    @property
    def shortest(self) -> int:
        """The length of the shortest text that fits."""
        return sum(not place.optional for place in places_of(self.pattern))

    def fits(self, text: str) -> bool:
        """Say whether the whole of a text of A-Z and 0-9 follows the pattern."""
        return _expression(self.pattern).fullmatch(text) is not None


def formats_for(countries: Iterable[str] = (), patterns: Iterable[str] = ()) -> tuple[Format, ...]:
    """Return the formats of some countries' codes, then of some patterns, each once.

    Raises:
        ParameterError: A country is unknown, a pattern is faulty, or there are too many.
    """
    formats = []
    for country in _limited(countries, "countries"):
        code = country.strip().lower()
        code = ALIASES.get(code, code)
        if code not in COUNTRIES:
            known = ", ".join(sorted([*COUNTRIES, *ALIASES]))
            raise ParameterError(f"unknown country {country[:40]!r}; expected one of {known}")
        formats += [Format(code, pattern) for pattern in COUNTRIES[code]]
    formats += [Format(pattern, pattern) for pattern in _limited(patterns, "patterns")]
    return tuple(dict.fromkeys(formats))


def format_of(text: str, formats: Iterable[Format]) -> str | None:
    """Return the name of the first format that a text fits, or None."""
    return next((each.name for each in formats if each.fits(text)), None)


@lru_cache(maxsize=1024)
def places_of(pattern: str) -> tuple[Place, ...]:
    """Return a pattern's places from left to right, with its repeats written out.

    Raises:
        ParameterError: The pattern is faulty.
    """
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise ParameterError(
            f"expected a pattern of at most {MAX_PATTERN_LENGTH} characters, got {len(pattern)}"
        )
    try:
        return _places(pattern)
    except ParameterError as error:
        raise ParameterError(f"bad pattern {pattern!r}: {error}") from None


def _places(pattern: str) -> tuple[Place, ...]:
    if not pattern.isascii():
        raise ParameterError("plates are read as A-Z and 0-9, so write the Latin look-alike")
    places: list[Place] = []
    for term in _TERM.finditer("".join(pattern.upper().split())):
        characters = _characters(term["atom"])
        least, most = (1, 1) if term["count"] is None else _counts(term["count"])
        if len(places) + most > MAX_CHARACTERS:
            raise ParameterError(f"it allows more than the {MAX_CHARACTERS} characters of a read")
        places += [Place(characters, index >= least) for index in range(most)]
    if all(place.optional for place in places):
        raise ParameterError("it must ask for at least one character")
    return tuple(places)


def _characters(atom: str) -> str:
    if atom in _CLASSES:
        return _CLASSES[atom]
    if atom in set("[]{}"):
        raise ParameterError(
            f"{atom!r} is unpaired or out of place; expected the like of [AB]{{2}}"
        )
    if len(atom) == 1:
        raise ParameterError(
            f"expected @ (letter), # (digit), ? (either), A-Z or 0-9, got {atom!r}"
        )
    chosen = ""
    for first, last in re.findall(r"(.)(?:-(.))?", atom[1:-1]):
        kind = _DIGITS if first in _DIGITS else _LETTERS
        last = last or first
        if first not in kind or last not in kind or last < first:
            raise ParameterError(f"expected A-Z, 0-9 and rising ranges of either in {atom}")
        chosen += kind[kind.index(first) : kind.index(last) + 1]
    if not chosen:
        raise ParameterError("the set [] is empty")
    return "".join(sorted(set(chosen)))


def _counts(count: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)(?:,(\d+))?", count)
    least, most = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if most < max(least, 1):
        raise ParameterError(f"expected a count like {{3}} or {{1,3}}, got {{{count}}}")
    return least, most


@lru_cache(maxsize=1024)
def _expression(pattern: str) -> re.Pattern[str]:
    return re.compile(
        "".join(f"[{place.characters}]{'?' * place.optional}" for place in places_of(pattern))
    )


def _limited(items: Iterable[str], name: str) -> list[str]:
    if isinstance(items, str):
        raise ParameterError(f"expected a list of {name}, got the string {items[:40]!r}")
    taken = list(islice(items, MAX_PATTERNS + 1))
    if len(taken) > MAX_PATTERNS:
        raise ParameterError(f"expected at most {MAX_PATTERNS} {name}, got more")
    if not all(isinstance(item, str) for item in taken):
        raise ParameterError(f"expected the {name} as strings")
    return taken

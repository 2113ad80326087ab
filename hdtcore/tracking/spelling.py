"""Settling O against 0, which a read's confidence counts alike."""

import itertools
from collections.abc import Iterator, Sequence

from hdtcore.plates.alphabet import fold
from hdtcore.plates.formats import Format, format_of
from hdtcore.results import Plate
from hdtcore.tracking.alignment import align
from hdtcore.tracking.fusion import weight_of

_OVERWHELMING = 200
_MAX_DOUBTFUL = 8


def spellings_of(text: str, reads: Sequence[Plate], formats: Sequence[Format]) -> list[str]:
    """Return the ways to write a text that its reads and the formats leave open, best first."""
    choices = [
        list(_round_letters(text, index, reads)) if fold(character) == "0" else [character]
        for index, character in enumerate(text)
    ]
    ways = itertools.islice(itertools.product(*choices), 2**_MAX_DOUBTFUL)
    spellings = ["".join(way) for way in ways]
    return [way for way in spellings if format_of(way, formats)] or spellings


def _round_letters(text: str, index: int, reads: Sequence[Plate]) -> Iterator[str]:
    """Yield the likelier of O and 0 for one place, then the other unless every read denies it."""
    votes = dict.fromkeys("0O" if text[index] == "0" else "O0", 0.0)
    for read in reads:
        if (seen := align(read.text, text)[2 * index + 1]) in votes:
            votes[seen] += weight_of(read.confidence)
    best, other = sorted(votes, key=lambda letter: -votes[letter])
    yield best
    agreeing = [read for read in reads if fold(read.text) == fold(text)]
    if len(agreeing) < 2 or not all(_denies(read, index, other) for read in agreeing):
        yield other


def _denies(read: Plate, index: int, letter: str) -> bool:
    twin = read.text[:index] + letter + read.text[index + 1 :]
    rival = sum(each.confidence for each in read.candidates if each.text == twin)
    # Calibration shrinks the rivals of a sure read, so the character's own doubt counts too.
    doubt = max(rival / max(read.confidence, 1e-9), 1 - read.characters[index].confidence)
    return twin != read.text and doubt * _OVERWHELMING < 1

"""Segmenting and reading a plate in one search (Flach and Franc, lecture 13, section 11.A).

A tiling covers every column with a template: the one-column gap, or a character of any width from
two columns up. A character's template is its first column, its middle column repeated, and its
last column. `potentials[column, template_column]` is the correlation of an image column with a
template column, and the score of a tiling is the sum of the potentials that it covers.

Maxima over tilings give the reading. `sums` gives its probability.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.errors import ParameterError
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS

TEMPLATE_COLUMNS = 1 + 3 * len(ALPHABET)
"""The gap, then the first, middle and last column of each character."""

GAP = -1
UNLABELLED = -2


@dataclass(frozen=True, slots=True)
class Tiling:
    """Characters from left to right. Gaps fill the columns between them.

    Attributes:
        text: The characters.
        segments: For each, its index in the alphabet, its first column and the one after its last.
        score: The sum of the potentials covered.
    """

    text: str
    segments: Integers = field(compare=False)
    score: float

    def template_columns(self, columns: int) -> Integers:
        """Return the index of the template column that covers each image column."""
        covering = np.zeros(columns, np.int64)
        for character, start, stop in self.segments.tolist():
            first = 1 + 3 * character
            covering[start:stop] = first + 1
            covering[start], covering[stop - 1] = first, first + 2
        return covering


def characters_of(template_columns: Integers) -> Integers:
    """Return the character that each template column belongs to, or GAP."""
    return (template_columns - 1) // 3


def best_tilings(potentials: Floats, count: int = 1, *, within: float = math.inf) -> list[Tiling]:
    """Return the best tiling of each of the `count` best texts, best first.

    Args:
        potentials: (columns, 1 + 3 * characters).
        count: How many different texts to return, at most.
        within: Those that score this much less than the best, or more, are left out.
    """
    if count < 1:
        raise ParameterError(f"expected a count of 1 or more, got {count}")
    return traced(*_best_tilings(checked(potentials), count, within))


def traced(
    scores: Floats, segments: Integers, lengths: Integers, *, floor: float = -np.inf
) -> list[Tiling]:
    """Return the tilings that a kernel traced back, last character first, of those over `floor`."""
    tilings = []
    for rank, (score, length) in enumerate(zip(scores.tolist(), lengths.tolist(), strict=True)):
        if score > floor:
            own = segments[rank, :length][::-1]
            tilings.append(Tiling("".join([ALPHABET[c] for c in own[:, 0].tolist()]), own, score))
    return tilings


def restrict(potentials: Floats, labels: Integers) -> Floats:
    """Forbid the tilings that contradict a character, GAP or UNLABELLED given for each column."""
    owners = characters_of(np.arange(potentials.shape[1]))
    allowed = (labels[:, None] == owners) | (labels[:, None] == UNLABELLED)
    # Steep rather than infinite, so that labels which no tiling fits still give the nearest one.
    return np.where(allowed, potentials, potentials - 30.0)


def checked(potentials: Floats) -> Floats:
    """Return potentials as the kernels take them, or raise ParameterError."""
    if potentials.ndim != 2 or not len(potentials) or potentials.shape[1] % 3 != 1:
        raise ParameterError(
            f"expected potentials of shape (columns, 1 + 3 * characters), got {potentials.shape}"
        )
    if potentials.shape[1] > TEMPLATE_COLUMNS or not math.isfinite(np.vdot(potentials, potentials)):
        raise ParameterError(f"expected at most {TEMPLATE_COLUMNS} finite potentials a column")
    return np.ascontiguousarray(potentials, np.float64)


@kernel(error_model="numpy")
def _best_tilings(
    potentials: Floats, count: int, within: float
) -> tuple[Floats, Integers, Integers]:
    # f[i] = max over templates a and their widths w of f[i - w] + correlation(a, i - w, i),
    # kept for the `count` best texts. `codes` spell the texts in base 37, to tell them apart.
    columns = len(potentials)
    best = np.full((columns + 1, count), -np.inf)
    codes = np.full((columns + 1, count), -1, np.int64)
    steps = np.zeros((columns + 1, count, 3), np.int64)  # character, start, rank at start
    best[0, 0], codes[0, 0] = 0.0, 0
    full = 37 ** (MAX_CHARACTERS - 1)
    # The best score inside each character, and on finishing it, rules most of them out at once.
    inside = np.full(potentials.shape[1] // 3, -np.inf)
    finished = np.empty_like(inside)
    for stop in range(1, columns + 1):
        for character in range(len(inside)):
            first = 1 + 3 * character
            finished[character] = inside[character] + potentials[stop - 1, first + 2]
            inside[character] += potentials[stop - 1, first + 1]
            for rank in range(count):
                if codes[stop - 1, rank] < full:
                    begun = best[stop - 1, rank] + potentials[stop - 1, first]
                    inside[character] = max(inside[character], begun)
                    break
        floor = best[stop - 1, 0] + potentials[stop - 1, 0] - within
        for score in finished:
            floor = max(floor, score - within)
        for rank in range(count):
            score = best[stop - 1, rank] + potentials[stop - 1, 0]
            if score > floor:
                best[stop, rank], codes[stop, rank] = score, codes[stop - 1, rank]
                steps[stop, rank, 0], steps[stop, rank, 1] = GAP, stop - 1
                steps[stop, rank, 2] = rank
        for character in range(len(inside)):
            if finished[character] <= max(floor, best[stop, count - 1]):
                continue
            first = 1 + 3 * character
            tail = potentials[stop - 1, first + 2]
            for start in range(stop - 2, -1, -1):
                for rank in range(count):
                    score = best[start, rank] + potentials[start, first] + tail
                    if score <= max(floor, best[stop, count - 1]):
                        break
                    if codes[start, rank] < full:
                        code = codes[start, rank] * 37 + character + 1
                        step = (character, start, rank)
                        _offer(best[stop], codes[stop], steps[stop], score, code, step)
                tail += potentials[start, first + 1]

    segments = np.zeros((count, MAX_CHARACTERS, 3), np.int64)  # last character first
    lengths = np.zeros(count, np.int64)
    for result in range(count):
        stop, rank = columns, result
        while stop > 0 and best[columns, result] > -np.inf:
            character, start, rank = steps[stop, rank]
            if character != GAP:
                row = segments[result, lengths[result]]
                row[0], row[1], row[2] = character, start, stop
                lengths[result] += 1
            stop = start
    return best[columns], segments, lengths


@kernel(error_model="numpy")
def _offer(
    scores: Floats,
    codes: Integers,
    steps: Integers,
    score: float,
    code: int,
    step: tuple[int, int, int],
) -> None:
    """Put a tiling into a ranking, in place of a worse one of the same text or else the last."""
    slot = 0
    while slot < len(scores) - 1 and codes[slot] != code:
        slot += 1
    if score <= scores[slot]:
        return
    while slot > 0 and scores[slot - 1] < score:
        scores[slot], codes[slot] = scores[slot - 1], codes[slot - 1]
        for part in range(3):
            steps[slot, part] = steps[slot - 1, part]
        slot -= 1
    scores[slot], codes[slot] = score, code
    steps[slot, 0], steps[slot, 1], steps[slot, 2] = step

"""Segmenting and reading a plate in one search (Flach and Franc, lecture 13, section 11.A).

A tiling covers every column with a template: the one-column gap, or a character of any width from
two columns up. A character's template is its first column, its middle column repeated, and its
last column. `potentials[column, template_column]` is the correlation of an image column with a
template column, and the score of a tiling is the sum of the potentials that it covers.

Maxima over tilings give the reading. Sums over them give its probability, and the gradient that
trains the filters.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS

TEMPLATE_COLUMNS = 1 + 3 * len(ALPHABET)
"""The gap, then the first, middle and last column of each character."""

GAP = -1
UNLABELLED = -2


@dataclass(frozen=True, slots=True)
class Segment:
    """A character's template, laid over columns `start` to `stop` (exclusive)."""

    character: int
    start: int
    stop: int


@dataclass(frozen=True, slots=True)
class Tiling:
    """Characters from left to right. Gaps fill the columns between them."""

    segments: tuple[Segment, ...]
    score: float

    @property
    def text(self) -> str:
        """The characters, in order."""
        return "".join(ALPHABET[segment.character] for segment in self.segments)

    def template_columns(self, columns: int) -> Integers:
        """Return the index of the template column that covers each image column."""
        covering = np.zeros(columns, np.int64)
        for segment in self.segments:
            first = 1 + 3 * segment.character
            covering[segment.start : segment.stop] = first + 1
            covering[segment.start], covering[segment.stop - 1] = first, first + 2
        return covering


def characters_of(template_columns: Integers) -> Integers:
    """Return the character that each template column belongs to, or GAP."""
    return (template_columns - 1) // 3


def best_tilings(potentials: Floats, count: int = 1) -> list[Tiling]:
    """Return the best tiling of each of the `count` best texts, best first.

    Args:
        potentials: (columns, 1 + 3 * characters).
        count: How many different texts to return, at most.
    """
    if count < 1:
        raise ParameterError(f"expected a count of 1 or more, got {count}")
    return traced(*_best_tilings(checked(potentials), count))


def traced(
    scores: Floats, segments: Integers, lengths: Integers, *, floor: float = -np.inf
) -> list[Tiling]:
    """Return the tilings that a kernel traced back, last character first, of those over `floor`."""
    return [
        Tiling(tuple(Segment(*row) for row in reversed(rows[:length].tolist())), score)
        for score, rows, length in zip(scores.tolist(), segments, lengths.tolist(), strict=True)
        if score > floor
    ]


def sum_over_tilings(potentials: Floats, text: str | None = None) -> tuple[float, Floats]:
    """Sum exp(score) over all tilings, or over those that spell `text`.

    Returns:
        The log of the sum (-inf if the text does not fit), and its gradient: for each column, the
        probability that each template column covers it.
    """
    potentials = checked(potentials)
    if text is None:
        characters = np.arange(potentials.shape[1] // 3)
    else:
        characters = np.array([ALPHABET.find(letter) for letter in text], np.int64)
        if ((characters < 0) | (characters >= potentials.shape[1] // 3)).any():
            raise ParameterError(f"expected a text of A-Z and 0-9, got {text!r}")
    return _sum_over_tilings(potentials, characters, text is not None)


def restrict(potentials: Floats, labels: Integers) -> Floats:
    """Forbid the tilings that contradict a character, GAP or UNLABELLED given for each column."""
    owners = characters_of(np.arange(potentials.shape[1]))
    allowed = (labels[:, None] == owners) | (labels[:, None] == UNLABELLED)
    # Steep rather than infinite, so that labels which no tiling fits still give the nearest one.
    return np.where(allowed, potentials, potentials - 30.0)


def character_probabilities(potentials: Floats, tiling: Tiling) -> list[float]:
    """Return each character's probability against the others, and a gap, on the same columns."""
    potentials = checked(potentials)
    return [
        _character_probability(potentials, segment.character, segment.start, segment.stop)
        for segment in tiling.segments
    ]


def checked(potentials: Floats) -> Floats:
    """Return potentials as the kernels take them, or raise ParameterError."""
    if potentials.ndim != 2 or not len(potentials) or potentials.shape[1] % 3 != 1:
        raise ParameterError(
            f"expected potentials of shape (columns, 1 + 3 * characters), got {potentials.shape}"
        )
    if potentials.shape[1] > TEMPLATE_COLUMNS or not np.isfinite(potentials).all():
        raise ParameterError(f"expected at most {TEMPLATE_COLUMNS} finite potentials a column")
    return np.ascontiguousarray(potentials, np.float64)


@njit(cache=True)
def _best_tilings(potentials: Floats, count: int) -> tuple[Floats, Integers, Integers]:
    # f[i] = max over templates a and their widths w of f[i - w] + correlation(a, i - w, i),
    # kept for the `count` best texts. `codes` spell the texts in base 37, to tell them apart.
    columns = len(potentials)
    best = np.full((columns + 1, count), -np.inf)
    codes = np.full((columns + 1, count), -1, np.int64)
    steps = np.zeros((columns + 1, count, 3), np.int64)  # character, start, rank at start
    best[0, 0], codes[0, 0] = 0.0, 0
    full = 37 ** (MAX_CHARACTERS - 1)
    for stop in range(1, columns + 1):
        for rank in range(count):
            best[stop, rank] = best[stop - 1, rank] + potentials[stop - 1, 0]
            codes[stop, rank] = codes[stop - 1, rank]
            steps[stop, rank, 0], steps[stop, rank, 1], steps[stop, rank, 2] = GAP, stop - 1, rank
        for character in range(potentials.shape[1] // 3):
            first = 1 + 3 * character
            tail = potentials[stop - 1, first + 2]
            for start in range(stop - 2, -1, -1):
                for rank in range(count):
                    score = best[start, rank] + potentials[start, first] + tail
                    if score <= best[stop, count - 1]:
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


@njit(cache=True)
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
        for field in range(3):
            steps[slot, field] = steps[slot - 1, field]
        slot -= 1
    scores[slot], codes[slot] = score, code
    steps[slot, 0], steps[slot, 1], steps[slot, 2] = step


@njit(cache=True)
def _sum_over_tilings(
    potentials: Floats, characters: Integers, in_order: bool
) -> tuple[float, Floats]:
    # The same recursion as a chain, forwards then backwards. Slot k is a place for characters[k],
    # and a joint is a place between templates. With `in_order`, slot k leads from joint k to
    # joint k + 1; without, there is one joint and every slot leads from it back to it.
    columns, slots = len(potentials), len(characters)
    stride = 1 if in_order else 0
    joints = slots * stride + 1
    weights = np.empty((columns, 1 + 3 * slots))
    closed = np.zeros((columns + 1, joints))  # mass whose last template has ended
    opened = np.zeros((columns + 1, slots))  # mass inside a character
    closed[0, 0] = 1.0
    log_sum = 0.0
    marginals = np.zeros(potentials.shape)
    for column in range(columns):
        peak = potentials[column, 0]
        for index in range(potentials.shape[1]):
            peak = max(peak, potentials[column, index])
        weight = weights[column]
        for index in range(len(weight)):
            source = 3 * characters[(index - 1) // 3] + (index - 1) % 3 + 1 if index else 0
            weight[index] = np.exp(potentials[column, source] - peak)
        total = 0.0
        for joint in range(joints):
            closed[column + 1, joint] = closed[column, joint] * weight[0]
            total += closed[column + 1, joint]
        for slot in range(slots):
            inside = opened[column, slot]
            opened[column + 1, slot] = (
                closed[column, slot * stride] * weight[3 * slot + 1] + inside * weight[3 * slot + 2]
            )
            closed[column + 1, (slot + 1) * stride] += inside * weight[3 * slot + 3]
            total += opened[column + 1, slot] + inside * weight[3 * slot + 3]
        if total < 1e-300:
            return -np.inf, marginals
        log_sum += peak + np.log(total)
        for joint in range(joints):
            closed[column + 1, joint] /= total
        for slot in range(slots):
            opened[column + 1, slot] /= total
        for index in range(len(weight)):
            weight[index] /= total
    if closed[columns, joints - 1] < 1e-250:
        return -np.inf, marginals

    after_closed, after_opened = np.zeros((columns + 1, joints)), np.zeros(slots)
    after_closed[columns, joints - 1] = 1.0 / closed[columns, joints - 1]
    for column in range(columns - 1, -1, -1):
        weight = weights[column]
        for joint in range(joints):
            after_closed[column, joint] = weight[0] * after_closed[column + 1, joint]
            marginals[column, 0] += closed[column, joint] * after_closed[column, joint]
        for slot in range(slots):
            first = 1 + 3 * characters[slot]
            begin = weight[3 * slot + 1] * after_opened[slot]
            go_on = weight[3 * slot + 2] * after_opened[slot]
            finish = weight[3 * slot + 3] * after_closed[column + 1, (slot + 1) * stride]
            marginals[column, first] += closed[column, slot * stride] * begin
            marginals[column, first + 1] += opened[column, slot] * go_on
            marginals[column, first + 2] += opened[column, slot] * finish
            after_closed[column, slot * stride] += begin
            after_opened[slot] = go_on + finish
    return log_sum + np.log(closed[columns, joints - 1]), marginals


@njit(cache=True)
def _character_probability(potentials: Floats, character: int, start: int, stop: int) -> float:
    scores = np.zeros(potentials.shape[1] // 3 + 1)  # the gap comes last
    for column in range(start, stop):
        part = 1 if column == start else 3 if column == stop - 1 else 2
        for rival in range(len(scores) - 1):
            scores[rival] += potentials[column, 3 * rival + part]
        scores[len(scores) - 1] += potentials[column, 0]
    total = 0.0
    for score in scores:
        total += np.exp(score - scores[character])
    return 1.0 / total

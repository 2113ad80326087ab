"""Sums over a plate's tilings: a text's probability, and the gradient that trains the filters."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.errors import ParameterError
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.tiling import Tiling, best_tilings, checked


class Sums:
    """Sums of exp(score) over the tilings of (columns, 1 + 3 * characters) potentials.

    Given a text, a method counts only the tilings that spell it.
    """

    def __init__(self, potentials: Floats) -> None:
        self._potentials = checked(potentials)
        self._peaks = self._potentials.max(1, keepdims=True)
        self._odds = np.exp(self._potentials - self._peaks)

    def probability(self, text: str) -> float:
        """Return a text's share of the sum over all tilings."""
        own = _log_sum(self._odds, self._slots(text), 1)
        return min(1.0, math.exp(own - self._log_total))

    def marginals(self, text: str | None = None) -> tuple[float, Floats]:
        """Return the log of the sum, which is -inf if the text does not fit, and its gradient.

        That is, for each column, the probability that each template column covers it.
        """
        log_sum, marginals = _marginals(self._odds, self._slots(text), int(text is not None))
        return log_sum + self._peaks.sum(), marginals

    def tiling(self, text: str) -> Tiling | None:
        """Return the likeliest places for a text's characters, or None if they are not plain."""
        tiling = best_tilings(np.log(self.marginals(text)[1] + 1e-30))[0]
        covering = tiling.template_columns(len(self._odds))
        score = float(np.take_along_axis(self._potentials, covering[:, None], 1).sum())
        return replace(tiling, score=score) if tiling.text == text else None

    def character_probabilities(self, tiling: Tiling) -> list[float]:
        """Return each character's probability against the others, and a gap, on its columns."""
        return [
            _character_probability(self._odds, *segment) for segment in tiling.segments.tolist()
        ]

    @cached_property
    def _log_total(self) -> float:
        return _log_sum(self._odds, self._slots(None), 0)

    def _slots(self, text: str | None) -> Integers:
        known = self._odds.shape[1] // 3
        if text is None:
            return np.arange(known)
        characters = [ALPHABET.find(letter, 0, known) for letter in text]
        if -1 in characters:
            raise ParameterError(f"expected a text of A-Z and 0-9, got {text!r}")
        return np.array(characters, np.int64)


@kernel(error_model="numpy")
def _forwards(
    odds: Floats, characters: Integers, stride: int
) -> tuple[float, Floats, Floats, Floats]:
    # The tiling's recursion as a chain. Slot k is a place for characters[k], and a joint is a place
    # between templates. With a stride of 1, slot k leads from joint k to joint k + 1; with 0,
    # there is one joint and every slot leads from it back to it.
    columns, slots = len(odds), len(characters)
    joints = slots * stride + 1
    scales = np.empty(columns)  # which keep each column's mass at 1
    closed = np.zeros((columns + 1, joints))  # mass whose last template has ended
    opened = np.zeros((columns + 1, slots))  # mass inside a character
    closed[0, 0] = 1.0
    log_sum = 0.0
    for column in range(columns):
        total = 0.0
        for joint in range(joints):
            closed[column + 1, joint] = closed[column, joint] * odds[column, 0]
            total += closed[column + 1, joint]
        for slot in range(slots):
            first, inside = 1 + 3 * characters[slot], opened[column, slot]
            begun = closed[column, slot * stride] * odds[column, first]
            opened[column + 1, slot] = begun + inside * odds[column, first + 1]
            closed[column + 1, (slot + 1) * stride] += inside * odds[column, first + 2]
            total += opened[column + 1, slot] + inside * odds[column, first + 2]
        if total < 1e-300:
            return -np.inf, scales, closed, opened
        log_sum += np.log(total)
        scales[column] = scale = 1 / total
        for joint in range(joints):
            closed[column + 1, joint] *= scale
        for slot in range(slots):
            opened[column + 1, slot] *= scale
    left = closed[columns, joints - 1]
    return log_sum + np.log(left) if left > 1e-250 else -np.inf, scales, closed, opened


@kernel(error_model="numpy")
def _log_sum(odds: Floats, characters: Integers, stride: int) -> float:
    return _forwards(odds, characters, stride)[0]  # handing arrays to Python costs as much again


@kernel(error_model="numpy")
def _marginals(odds: Floats, characters: Integers, stride: int) -> tuple[float, Floats]:
    columns, slots = len(odds), len(characters)
    log_sum, scales, closed, opened = _forwards(odds, characters, stride)
    joints, marginals = closed.shape[1], np.zeros(odds.shape)
    if log_sum == -np.inf:
        return log_sum, marginals

    after_closed, after_opened = np.zeros((columns + 1, joints)), np.zeros(slots)
    after_closed[columns, joints - 1] = 1.0 / closed[columns, joints - 1]
    for column in range(columns - 1, -1, -1):
        scale = scales[column]
        for joint in range(joints):
            after_closed[column, joint] = scale * odds[column, 0] * after_closed[column + 1, joint]
            marginals[column, 0] += closed[column, joint] * after_closed[column, joint]
        for slot in range(slots):
            first = 1 + 3 * characters[slot]
            begin = scale * odds[column, first] * after_opened[slot]
            go_on = scale * odds[column, first + 1] * after_opened[slot]
            finish = scale * odds[column, first + 2] * after_closed[column + 1, (slot + 1) * stride]
            marginals[column, first] += closed[column, slot * stride] * begin
            marginals[column, first + 1] += opened[column, slot] * go_on
            marginals[column, first + 2] += opened[column, slot] * finish
            after_closed[column, slot * stride] += begin
            after_opened[slot] = go_on + finish
    return log_sum, marginals


@kernel(error_model="numpy")
def _character_probability(odds: Floats, character: int, start: int, stop: int) -> float:
    masses = np.ones(odds.shape[1] // 3 + 1)  # the gap comes last
    for column in range(start, stop):
        part = 1 if column == start else 3 if column == stop - 1 else 2
        for rival in range(len(masses) - 1):
            masses[rival] *= odds[column, 3 * rival + part]
        masses[len(masses) - 1] *= odds[column, 0]
    return float(masses[character] / max(masses.sum(), 1e-300))

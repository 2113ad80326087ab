"""The tiling search of `hdtcore.plates.tiling`, over the automaton of some formats.

Each format is a chain of places, and a state is "this many places are behind". The recursion of
the free search gains that state as a second index. Its time is linear in the columns and places.
"""

from functools import lru_cache

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS
from hdtcore.plates.formats import Format, places_of
from hdtcore.plates.tiling import GAP, Tiling, checked, traced

_SKIP = -2


def fitting_tilings(
    potentials: Floats, formats: tuple[Format, ...], *, floor: float = -np.inf
) -> list[Tiling]:
    """Return the best tiling whose text fits each format in turn.

    Args:
        potentials: (columns, 1 + 3 * characters).
        formats: Those that no tiling fits are left out.
        floor: So are those whose best tiling scores no more than this.
    """
    return traced(*_fitting_tilings(checked(potentials), *_automaton(formats)), floor=floor)


@lru_cache(maxsize=256)
def _automaton(formats: tuple[Format, ...]) -> tuple[Integers, Integers, Integers]:
    """Return a row for each state, the characters that lead to states, and each format's last.

    State 0 is the start. A row is the state before, 1 if the place between them is optional, and
    the start and stop of its characters.
    """
    states, ends = [(0, 0, 0, 0)], []
    characters: list[int] = []
    for each in formats:
        before = 0
        for place in places_of(each.pattern):
            start = len(characters)
            characters += map(ALPHABET.index, place.characters)
            states.append((before, place.optional, start, len(characters)))
            before = len(states) - 1
        ends.append(before)
    return np.array(states, np.int64), np.array(characters, np.int64), np.array(ends, np.int64)


@kernel()
def _fitting_tilings(
    potentials: Floats, states: Integers, characters: Integers, ends: Integers
) -> tuple[Floats, Integers, Integers]:
    # closed[i, state] is the best score of i columns whose last template has ended, and opened[arc]
    # that of the columns so far when they end inside the arc's character, begun at starts[arc].
    columns = len(potentials)
    closed = np.full((columns + 1, len(states)), -np.inf)
    steps = np.zeros((columns + 1, len(states), 2), np.int64)  # character, GAP or _SKIP; start
    opened, starts = np.full(len(characters), -np.inf), np.zeros(len(characters), np.int64)
    closed[0, 0] = 0.0
    for stop in range(columns + 1):
        column = stop - 1
        for state in range(len(states)):
            before, best, step, start = states[state, 0], closed[stop, state], GAP, column
            if stop > 0:
                best = closed[column, state] + potentials[column, 0]
                for arc in range(states[state, 2], states[state, 3]):
                    first = 1 + 3 * characters[arc]
                    if first >= potentials.shape[1]:
                        break
                    finish = opened[arc] + potentials[column, first + 2]
                    if finish > best:
                        best, step, start = finish, characters[arc], starts[arc]
                    opened[arc] += potentials[column, first + 1]
                    begin = closed[column, before] + potentials[column, first]
                    if begin > opened[arc]:
                        opened[arc], starts[arc] = begin, column
            if states[state, 1] and closed[stop, before] > best:
                best, step, start = closed[stop, before], _SKIP, stop
            closed[stop, state], steps[stop, state, 0], steps[stop, state, 1] = best, step, start

    scores = np.empty(len(ends))
    segments = np.zeros((len(ends), MAX_CHARACTERS, 3), np.int64)  # last character first
    lengths = np.zeros(len(ends), np.int64)
    for result in range(len(ends)):
        stop, state = columns, ends[result]
        scores[result] = closed[stop, state]
        while state > 0 and scores[result] > -np.inf:
            step, start = steps[stop, state, 0], steps[stop, state, 1]
            if step >= 0:
                row = segments[result, lengths[result]]
                row[0], row[1], row[2] = step, start, stop
                lengths[result] += 1
            stop, state = start, state if step == GAP else states[state, 0]
    return scores, segments, lengths

"""The plate head: from a plate's corners to its likeliest texts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import FilterBank
from hdtcore.plates.automaton import fitting_tilings
from hdtcore.plates.formats import Format, format_of
from hdtcore.plates.looks import CANDIDATES, NEGLIGIBLE, Look
from hdtcore.plates.strips import cut_strips, row_corners
from hdtcore.plates.tiling import Tiling
from hdtcore.results import Reading

PRIOR = 4.0
"""The nats by which a text that fits a format is favoured. Clearer evidence outweighs it."""

_SURE = 0.97
_UNLIKE_A_PLATE, _LIKE_A_PLATE = -1.0, 2.0


@dataclass(frozen=True, slots=True)
class Read:
    """What the head makes of a plate, before calibration.

    Attributes:
        candidates: Texts with their probabilities over all tilings, best first.
        characters: Those of the best text, with what the picture alone says of each.
        likeness: The filters' log-odds that this is a plate, with this number of rows.
        looks: The rectifications behind it. The first is at the corners that were given.
    """

    candidates: list[Reading]
    characters: list[Reading]
    likeness: float
    looks: list[Look]

    @property
    def is_clear(self) -> bool:
        """Whether this is plainly a plate, and its text beyond what more looks would change."""
        best = self.candidates[0]
        return bool(best.text) and best.confidence >= _SURE and self.likeness > _LIKE_A_PLATE


class Reader:
    """Rectifies a plate from the full-size frame and tiles it with character templates."""

    def __init__(self, graph: bytes, templates: Floats) -> None:
        self._bank = FilterBank(graph)
        self._weights = np.ascontiguousarray(templates[:, :-1].T, np.float32)
        self._biases = templates[:, -1].astype(np.float32)

    def settle(self, image: Image, glance: Read, others: Sequence[Look] = ()) -> Read:
        """If a glance is in doubt, add a look that fits its text, and those others that suit."""
        best, first = glance.candidates[0], glance.looks[0]
        in_doubt = best.confidence < _SURE and glance.likeness > _UNLIKE_A_PLATE
        if not (best.text and in_doubt):
            return glance
        suitable = (
            own for own in others if len(own.strips) == len(first.strips) and own.likeness > 0
        )
        return combine([first, self.look(image, first.straightened()), *suitable])

    def glance(self, image: Image, corners: Floats, rows: int) -> Read:
        """Read one rectification only."""
        return combine([self.look(image, row_corners(corners, rows))])

    def look(self, image: Image, strips: list[Floats]) -> Look:
        """Read the strips with these corners, one for each row."""
        # The rows' columns follow one another, so one search reads both.
        features = self._bank(cut_strips(image, strips)).reshape(-1, len(self._weights))
        return Look(features @ self._weights + self._biases, strips)


def combine(looks: list[Look], formats: tuple[Format, ...] = ()) -> Read:
    """Average some looks at one plate, and multiply by e^PRIOR the odds of texts that fit a format.

    The text that is best without formats is always among the candidates.
    """
    tilings = [_tilings(look, formats) for look in looks]
    texts = list(dict.fromkeys([text for found in tilings for text in found]))
    seen = {text: sum([own.sums.probability(text) for own in looks]) / len(looks) for text in texts}
    gains = {text: seen[text] * math.expm1(PRIOR) for text in seen if format_of(text, formats)}
    total = 1 + sum(gains.values())
    chances = {text: (seen[text] + gains.get(text, 0.0)) / total for text in seen}
    texts = sorted(seen, key=lambda text: -chances[text])[:CANDIDATES]
    if (unaided := max(seen, key=seen.__getitem__)) not in texts:
        texts[-1] = unaided
    scores = _means(
        [
            look.sums.character_probabilities(found[texts[0]])
            for look, found in zip(looks, tilings, strict=True)
            if texts[0] in found
        ]
    )
    return Read(
        [Reading(text, chances[text]) for text in texts],
        [Reading(*pair) for pair in zip(texts[0], scores, strict=True)],
        sum(look.likeness for look in looks) / len(looks),
        looks,
    )


def _tilings(look: Look, formats: tuple[Format, ...]) -> dict[str, Tiling]:
    """Return a look's best tilings, and each format's best if the prior could make it matter."""
    if not formats:
        return look.tilings
    floor = look.best.score - PRIOR - NEGLIGIBLE / 2
    fitting = fitting_tilings(look.potentials, formats, floor=floor)
    return look.tilings | {tiling.text: tiling for tiling in fitting}


def _means(rows: list[list[float]]) -> list[float]:
    return [sum(column) / len(rows) for column in zip(*rows, strict=True)]

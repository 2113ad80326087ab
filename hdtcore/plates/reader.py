"""The plate head: from a plate's corners to its likeliest texts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import box_corners, homography, transform
from hdtcore.plates.automaton import fitting_tilings
from hdtcore.plates.formats import Format, format_of
from hdtcore.plates.strips import UNIT_SQUARE, rectify
from hdtcore.plates.tiling import (
    Tiling,
    best_tilings,
    character_probabilities,
    log_sums,
    sum_over_tilings,
)
from hdtcore.results import Reading

CANDIDATES = 5
PRIOR = 4.0
"""The nats by which a text that fits a format is favoured. Clearer evidence outweighs it."""

_HOPELESS, _SURE = 0.03, 0.97
_UNLIKE_A_PLATE, _LIKE_A_PLATE = -1.0, 2.0
_NEGLIGIBLE = 7.0  # nats below the best tiling
# Slightly wider and slightly closer, each shifted by about half a column.
_SECOND_LOOKS = (box_corners((-0.04, -0.06, 1.06, 1.12)), box_corners((0.005, 0.045, 1.01, 0.92)))


class Look:
    """The reader's outputs for one rectification, and their best tilings by text.

    Attributes:
        potentials: (columns, TEMPLATE_COLUMNS), the rows one after another.
        marginals: Likewise, the probability that each template column covers each column.
        likenesses: (columns,) log-odds that this is a plate.
        likeness: Their mean.
        best: The best tiling.
        tilings: Those of the best texts.
    """

    def __init__(self, outputs: Floats) -> None:
        self.potentials = np.ascontiguousarray(outputs[:, :-1], np.float64)
        self.likenesses = outputs[:, -1]
        self.likeness = sum(self.likenesses.tolist()) / len(outputs)
        tilings = best_tilings(self.potentials, CANDIDATES, within=_NEGLIGIBLE)
        self.best = tilings[0]
        self.tilings = {tiling.text: tiling for tiling in tilings}
        self._log_sum, self.marginals = sum_over_tilings(self.potentials)
        self._probabilities: dict[str, float] = {}

    def probabilities(self, texts: Sequence[str]) -> list[float]:
        """Return the share of all tilings that spell each text."""
        if new := [text for text in texts if text not in self._probabilities]:
            for text, log_sum in zip(new, log_sums(self.potentials, new), strict=True):
                self._probabilities[text] = min(1.0, math.exp(log_sum - self._log_sum))
        return [self._probabilities[text] for text in texts]

    def tilings_with(self, formats: tuple[Format, ...]) -> dict[str, Tiling]:
        """Return `tilings`, and the best of each format that the prior could make matter."""
        if not formats:
            return self.tilings
        floor = self.best.score - PRIOR - _NEGLIGIBLE / 2
        fitting = fitting_tilings(self.potentials, formats, floor=floor)
        return self.tilings | {tiling.text: tiling for tiling in fitting}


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

    def __call__(
        self, image: Image, corners: Floats, rows: int, glance: Read | None = None
    ) -> Read:
        """Read the plate with these (4, 2) corners. A doubtful one is rectified twice more."""
        read = glance or self.glance(image, corners, rows)
        best = read.candidates[0]
        if best.text and _HOPELESS < best.confidence < _SURE and read.likeness > _UNLIKE_A_PLATE:
            to_image = homography(UNIT_SQUARE, corners)
            others = [transform(to_image, box) for box in _SECOND_LOOKS]
            return combine(read.looks + self._looks(image, others, rows))
        return read

    def glance(self, image: Image, corners: Floats, rows: int) -> Read:
        """Read one rectification only."""
        return combine(self._looks(image, [corners], rows))

    def _looks(self, image: Image, outlines: list[Floats], rows: int) -> list[Look]:
        strips = np.concatenate([rectify(image, corners, rows) for corners in outlines])
        # The rows' columns follow one another, so one search reads both.
        features = self._bank(strips).reshape(len(outlines), -1, len(self._weights))
        return [Look(own @ self._weights + self._biases) for own in features]


def combine(looks: list[Look], formats: tuple[Format, ...] = ()) -> Read:
    """Average some looks at one plate, and multiply by e^PRIOR the odds of texts that fit a format.

    The text that is best without formats is always among the candidates.
    """
    tilings = [look.tilings_with(formats) for look in looks]
    texts = list(dict.fromkeys([text for found in tilings for text in found]))
    seen = dict(zip(texts, _means([look.probabilities(texts) for look in looks]), strict=True))
    gains = {text: seen[text] * math.expm1(PRIOR) for text in seen if format_of(text, formats)}
    total = 1 + sum(gains.values())
    chances = {text: (seen[text] + gains.get(text, 0.0)) / total for text in seen}
    texts = sorted(seen, key=lambda text: -chances[text])[:CANDIDATES]
    if (unaided := max(seen, key=seen.__getitem__)) not in texts:
        texts[-1] = unaided
    scores = _means(
        [
            character_probabilities(look.potentials, found[texts[0]])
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


def _means(rows: list[list[float]]) -> list[float]:
    return [sum(column) / len(rows) for column in zip(*rows, strict=True)]

"""The plate head: from a plate's corners to its likeliest texts."""

import math
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import box_corners, homography, transform
from hdtcore.plates.automaton import fitting_tilings
from hdtcore.plates.formats import Format, format_of
from hdtcore.plates.strips import UNIT_SQUARE, rectify
from hdtcore.plates.tiling import Tiling, best_tilings, character_probabilities, sum_over_tilings
from hdtcore.results import Reading

CANDIDATES = 5
PRIOR = 4.0
"""The nats by which a text that fits a format is favoured. Clearer evidence outweighs it."""

_HOPELESS, _SURE = 0.03, 0.97
_UNLIKE_A_PLATE = -1.0
_NEGLIGIBLE = 7.0  # nats below the best tiling
# Slightly wider and slightly closer, each shifted by about half a column.
_SECOND_LOOKS = (box_corners((-0.04, -0.06, 1.06, 1.12)), box_corners((0.005, 0.045, 1.01, 0.92)))


class Look:
    """The reader's outputs for one rectification, and their best tilings by text.

    Attributes:
        potentials: (columns, TEMPLATE_COLUMNS), the rows one after another.
        marginals: Likewise, the probability that each template column covers each column.
        likenesses: (columns,) log-odds that this is a plate.
        best: The best tiling.
        tilings: Those of the best texts.
    """

    def __init__(self, outputs: Floats) -> None:
        self.potentials = np.ascontiguousarray(outputs[:, :-1], np.float64)
        self.likenesses = outputs[:, -1]
        tilings = best_tilings(self.potentials, CANDIDATES)
        self.best = tilings[0]
        self.tilings = {
            tiling.text: tiling
            for tiling in tilings
            if tiling.score > self.best.score - _NEGLIGIBLE
        }
        self._log_sum, self.marginals = sum_over_tilings(self.potentials)
        self._probabilities: dict[str, float] = {}

    def probability(self, text: str) -> float:
        """Return the share of all tilings that spell a text."""
        if text not in self._probabilities:
            log_share = sum_over_tilings(self.potentials, text)[0] - self._log_sum
            self._probabilities[text] = min(1.0, math.exp(log_share))
        return self._probabilities[text]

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


class Reader:
    """Rectifies a plate from the full-size frame and tiles it with character templates."""

    def __init__(self, graph: bytes, templates: Floats) -> None:
        self._bank = FilterBank(graph)
        self._weights = np.ascontiguousarray(templates[:, :-1].T, np.float32)
        self._biases = templates[:, -1].astype(np.float32)

    def __call__(self, image: Image, corners: Floats, rows: int) -> Read:
        """Read the plate with these (4, 2) corners. A doubtful one is rectified twice more."""
        looks = [self._look(image, corners, rows)]
        read = combine(looks)
        best = read.candidates[0]
        if best.text and _HOPELESS < best.confidence < _SURE and read.likeness > _UNLIKE_A_PLATE:
            to_image = homography(UNIT_SQUARE, corners)
            looks += [self._look(image, transform(to_image, box), rows) for box in _SECOND_LOOKS]
            read = combine(looks)
        return read

    def _look(self, image: Image, corners: Floats, rows: int) -> Look:
        # The rows' columns follow one another, so one search reads both.
        features = self._bank(rectify(image, corners, rows)).reshape(-1, len(self._weights))
        return Look(features @ self._weights + self._biases)


def combine(looks: list[Look], formats: tuple[Format, ...] = ()) -> Read:
    """Average some looks at one plate, and multiply by e^PRIOR the odds of texts that fit a format.

    The text that is best without formats is always among the candidates.
    """
    tilings = [look.tilings_with(formats) for look in looks]
    seen = {
        text: sum(look.probability(text) for look in looks) / len(looks)
        for text in dict.fromkeys(text for found in tilings for text in found)
    }
    gains = {text: seen[text] * math.expm1(PRIOR) for text in seen if format_of(text, formats)}
    total = 1 + sum(gains.values())
    chances = {text: (seen[text] + gains.get(text, 0.0)) / total for text in seen}
    texts = sorted(seen, key=lambda text: -chances[text])[:CANDIDATES]
    if (unaided := max(seen, key=seen.__getitem__)) not in texts:
        texts[-1] = unaided
    scores = np.mean(
        [
            character_probabilities(look.potentials, found[texts[0]])
            for look, found in zip(looks, tilings, strict=True)
            if texts[0] in found
        ],
        axis=0,
    )
    return Read(
        [Reading(text, chances[text]) for text in texts],
        [Reading(*pair) for pair in zip(texts[0], scores.tolist(), strict=True)],
        sum(float(look.likenesses.mean()) for look in looks) / len(looks),
        looks,
    )

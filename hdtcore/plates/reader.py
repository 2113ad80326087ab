"""The plate head: from a plate's corners to its likeliest texts."""

import math
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import box_corners, homography, transform
from hdtcore.plates.strips import UNIT_SQUARE, rectify
from hdtcore.plates.tiling import Tiling, best_tilings, character_probabilities, sum_over_tilings
from hdtcore.results import Reading

CANDIDATES = 5

_HOPELESS, _SURE = 0.03, 0.97
_UNLIKE_A_PLATE = -1.0
_NEGLIGIBLE = 7.0  # nats below the best tiling
# Slightly wider and slightly closer, each shifted by about half a column.
_SECOND_LOOKS = (box_corners((-0.04, -0.06, 1.06, 1.12)), box_corners((0.005, 0.045, 1.01, 0.92)))


@dataclass(frozen=True, slots=True)
class Read:
    """What the head makes of a plate, before calibration.

    Attributes:
        candidates: Texts with their probabilities over all tilings, best first.
        characters: Those of the best text.
        likeness: The filters' log-odds that this is a plate, with this number of rows.
    """

    candidates: list[Reading]
    characters: list[Reading]
    likeness: float


class _Look:
    """The potentials of one rectification, and their best tilings by text."""

    def __init__(self, outputs: Floats) -> None:
        self.potentials = np.ascontiguousarray(outputs[:, :-1], np.float64)
        self.likeness = float(outputs[:, -1].mean())
        tilings = best_tilings(self.potentials, CANDIDATES)
        self.tilings: dict[str, Tiling] = {
            tiling.text: tiling
            for tiling in tilings
            if tiling.score > tilings[0].score - _NEGLIGIBLE
        }
        self._log_sum = sum_over_tilings(self.potentials)[0]
        self._probabilities: dict[str, float] = {}

    def probability(self, text: str) -> float:
        if text not in self._probabilities:
            log_share = sum_over_tilings(self.potentials, text)[0] - self._log_sum
            self._probabilities[text] = min(1.0, math.exp(log_share))
        return self._probabilities[text]


class Reader:
    """Rectifies a plate from the full-size frame and tiles it with character templates."""

    def __init__(self, graph: bytes, templates: Floats) -> None:
        self._bank = FilterBank(graph)
        self._weights = np.ascontiguousarray(templates[:, :-1].T, np.float32)
        self._biases = templates[:, -1].astype(np.float32)

    def __call__(self, image: Image, corners: Floats, rows: int) -> Read:
        """Read the plate with these (4, 2) corners. A doubtful one is rectified twice more."""
        looks = [self._look(image, corners, rows)]
        read = _combine(looks)
        best = read.candidates[0]
        if best.text and _HOPELESS < best.confidence < _SURE and read.likeness > _UNLIKE_A_PLATE:
            to_image = homography(UNIT_SQUARE, corners)
            looks += [self._look(image, transform(to_image, box), rows) for box in _SECOND_LOOKS]
            read = _combine(looks)
        return read

    def _look(self, image: Image, corners: Floats, rows: int) -> _Look:
        # The rows' columns follow one another, so one search reads both.
        features = self._bank(rectify(image, corners, rows)).reshape(-1, len(self._weights))
        return _Look(features @ self._weights + self._biases)


def _combine(looks: list[_Look]) -> Read:
    texts = dict.fromkeys(text for look in looks for text in look.tilings)
    candidates = [
        Reading(text, sum(look.probability(text) for look in looks) / len(looks)) for text in texts
    ]
    candidates.sort(key=lambda candidate: -candidate.confidence)
    text = candidates[0].text
    scores = np.mean(
        [
            character_probabilities(look.potentials, look.tilings[text])
            for look in looks
            if text in look.tilings
        ],
        axis=0,
    )
    return Read(
        candidates[:CANDIDATES],
        [Reading(*pair) for pair in zip(text, scores.tolist(), strict=True)],
        sum(look.likeness for look in looks) / len(looks),
    )

"""One look at a plate: what the reader makes of one rectification, and where to look next."""

from collections.abc import Sequence

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.geometry import homography, transform
from hdtcore.plates.strips import COLUMNS, STRIP_HEIGHT, STRIP_WIDTH, UNIT_SQUARE, row_of
from hdtcore.plates.sums import Sums
from hdtcore.plates.tiling import TEMPLATE_COLUMNS, best_tilings

CANDIDATES = 5
NEGLIGIBLE = 7.0
"""The nats below the best tiling at which another no longer matters."""

# The reader's outputs for a column begin with its potentials.
PLACE = slice(TEMPLATE_COLUMNS, TEMPLATE_COLUMNS + 3)
"""Then the middle and the height of the character there, as shares of the strip's height, and how
far its foot lies to the right of its top, likewise."""
PLACE_UNIT = 0.1
LIKENESS = PLACE.stop
"""The log-odds that this is a plate."""
OUTPUTS = LIKENESS + 1

_MARGIN, _HEADROOM = 0.8, 0.4  # round a straightened text, in its characters' pitch and height


class Look:
    """The reader's (columns, OUTPUTS) outputs for some strips, and their best tilings by text.

    Attributes:
        strips: The (4, 2) corners of each row's strip in the frame.
        potentials: (columns, TEMPLATE_COLUMNS), the rows one after another.
        sums: Over their tilings.
        likenesses: (columns,) log-odds that this is a plate.
        likeness: Their mean.
        best: The best tiling.
        tilings: Those of the best texts.
    """

    def __init__(self, outputs: Floats, strips: Sequence[Floats]) -> None:
        self.strips, self._places = strips, outputs[:, PLACE]
        self.potentials = np.ascontiguousarray(outputs[:, :TEMPLATE_COLUMNS], np.float64)
        self.sums = Sums(self.potentials)
        self.likenesses = outputs[:, LIKENESS]
        self.likeness = sum(self.likenesses.tolist()) / len(outputs)
        tilings = best_tilings(self.potentials, CANDIDATES, within=NEGLIGIBLE)
        self.best = tilings[0]
        self.tilings = {tiling.text: tiling for tiling in tilings}

    def straightened(self) -> list[Floats]:
        """Return strips that fit the text which this look found, level and upright."""
        spans = self.best.segments[:, 1:].tolist()
        places = (PLACE_UNIT * self._places[[(a + b) // 2 for a, b in spans]]).tolist()
        strips = []
        for row, strip in enumerate(self.strips):
            characters = [
                ((start + stop) / 2 / COLUMNS - row, *place)
                for (start, stop), place in zip(spans, places, strict=True)
                if row_of(start, stop) == row
            ]
            fitted = _around(characters) if len(characters) > 1 else UNIT_SQUARE
            strips.append(transform(homography(UNIT_SQUARE, strip), fitted))
        return strips


def _around(characters: list[tuple[float, ...]]) -> Floats:
    """Return corners round characters with these x, y, height and lean, in units of their strip."""
    count, first, last = len(characters), characters[0][0], characters[-1][0]
    x, y, height, lean = (sum(values) / count for values in zip(*characters, strict=True))
    spread = sum((own[0] - x) ** 2 for own in characters)
    slope = sum((own[0] - x) * own[1] for own in characters) / spread
    reach = (0.5 + _MARGIN) * (last - first) / (count - 1)
    reach = max(reach, (0.6 - (last - first)) / 2)  # a short text is not stretched out of shape
    down = (0.5 + _HEADROOM) * np.array([lean * STRIP_HEIGHT / STRIP_WIDTH, max(height, 0.2)])
    left, right = (np.array([end, y + slope * (end - x)]) for end in (first - reach, last + reach))
    return np.array([left - down, right - down, right + down, left + down])

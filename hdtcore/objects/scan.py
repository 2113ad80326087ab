"""The coarse search: the root's templates, slid over a pyramid, say where to open windows."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel
from hdtcore.features.orientations import CELL, CHANNELS, orientation_cells
from hdtcore.geometry import Point
from hdtcore.objects.windows import Place, Shape

TILTS = (0.0, 0.0, 0.0, -0.28, 0.28)
"""Of each template, in radians. The upright ones are for three builds or postures."""
MARGIN = 8
"""How far a window reaches beyond the templates, in its own pixels."""

_OVERHANG = 3  # cells by which a template may leave the frame
_TILT_COST = 0.6
_MIRRORED_CHANNELS = [0, 5, 4, 3, 2, 1, 6, 7]
_BAND_CELLS = 4000  # scored at a time, to stay in the processor's cache


@dataclass(frozen=True, slots=True)
class Proposal:
    """A place, the template that fits there, and its score in deviations above clutter."""

    place: Place
    template: int
    score: float


class Scanner:
    """Slides templates, and their mirror images, over a frame.

    Args:
        templates: (TILTS, rows, columns, CHANNELS) weights on orientation cells less `blank`.
        blank: The mean cell of clutter, which also stands for what lies beyond the frame.
        mirror: Whether to slide the mirror images too.
    """

    def __init__(self, templates: Floats, blank: Floats, *, mirror: bool = True) -> None:
        both = np.concatenate(
            [templates, *[templates[:, :, ::-1][..., _MIRRORED_CHANNELS]] * mirror]
        )
        _, self._rows, self._columns, _ = both.shape
        self._by_row = both.transpose(1, 0, 2, 3).reshape(-1, self._columns * CHANNELS)
        self._by_row = np.ascontiguousarray(self._by_row, np.float32)
        self._costs = np.tile(_TILT_COST * np.abs(np.sign(TILTS)), 1 + mirror).astype(np.float32)
        self._blank = blank.astype(np.float32)

    def largest_zoom(self, shape: Shape) -> float:
        """Return the zoom at which the object more than fills a picture of this shape."""
        sides = zip(shape, (self._rows, self._columns), strict=False)
        return min(pixels / (CELL * max(cells - 2 * _OVERHANG, 2)) for pixels, cells in sides)

    def __call__(
        self, picture: Image, zoom: float, threshold: float, *, origin: Point = (0, 0)
    ) -> list[Proposal]:
        """Return the peaks above a threshold at one zoom, in a YCrCb picture cut from `origin`."""
        height, width = picture.shape[:2]
        size, source = (math.ceil(width / zoom), math.ceil(height / zoom)), picture
        while source.shape[1] > 2 * size[0]:  # halving averages, and is quick
            source = cv2.resize(source, (source.shape[1] // 2, source.shape[0] // 2))
        proposals = []
        for column, row, kind, score in self._peaks(cv2.resize(source, size), threshold):
            mirrored, template = divmod(kind, len(TILTS))
            x, y = origin[0] + column * width / size[0], origin[1] + row * height / size[1]
            angle = -TILTS[template] if mirrored else TILTS[template]
            place = Place(x - 0.5, y - 0.5, zoom, angle, bool(mirrored))
            proposals.append(Proposal(place, template, score))
        return proposals

    def _peaks(self, level: Image, threshold: float) -> list[tuple[float, float, int, float]]:
        rows, columns = self._rows, self._columns
        cells = orientation_cells(level)
        padded = np.zeros((*np.add(cells.shape[:2], 2 * _OVERHANG), CHANNELS), np.float32)
        np.subtract(cells, self._blank, out=padded[_OVERHANG:-_OVERHANG, _OVERHANG:-_OVERHANG])
        # One product scores every row of every template against every run of cells.
        runs = sliding_window_view(padded.reshape(len(padded), -1), columns * CHANNELS, 1)
        runs = runs[:, ::CHANNELS]
        scores = np.zeros((len(self._costs), len(runs) - rows + 1, runs.shape[1]), np.float32)
        band = max(1, _BAND_CELLS // runs.shape[1])
        for top in range(0, len(runs), band):
            products = self._by_row @ runs[top : top + band].reshape(-1, runs.shape[2]).T
            _gather(products.reshape(rows, len(scores), -1, runs.shape[1]), top, scores)
        return [
            ((x - _OVERHANG + columns / 2) * CELL, (y - _OVERHANG + rows / 2) * CELL, kind, score)
            for x, y, kind, score in _maxima(scores, self._costs, threshold)
        ]


@kernel(fastmath=True)
def _gather(products: Floats, top: int, scores: Floats) -> None:
    for row in range(len(products)):
        for kind in range(len(scores)):
            for line in range(
                max(0, row - top), min(products.shape[2], scores.shape[1] + row - top)
            ):
                source, target = products[row, kind, line], scores[kind, top + line - row]
                for x in range(len(target)):
                    target[x] += source[x]


@kernel()
def _maxima(
    scores: Floats, costs: Floats, threshold: float
) -> list[tuple[float, float, int, float]]:
    """Return x, y, template and score at each local maximum over places and templates."""
    _, rows, columns = scores.shape
    best, kinds = np.full((rows, columns), -math.inf), np.zeros((rows, columns), np.int64)
    for kind in range(len(scores)):
        for y in range(rows):
            for x in range(columns):
                if scores[kind, y, x] - costs[kind] > best[y, x]:
                    best[y, x], kinds[y, x] = scores[kind, y, x] - costs[kind], kind
    peaks = []
    for y in range(rows):
        for x in range(columns):
            score = best[y, x]
            if (
                score > threshold
                and score >= best[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max()
            ):
                own = scores[kinds[y, x]]
                across, down = _vertex(own[y], x), _vertex(own[:, x], y)
                peaks.append((across, down, int(kinds[y, x]), float(score)))
    return peaks


@kernel()
def _vertex(line: Floats, index: int) -> float:
    """Return where the parabola through a maximum and its neighbours peaks."""
    if index == 0 or index == len(line) - 1:
        return float(index)
    bend = min(line[index - 1] - 2 * line[index] + line[index + 1], -1e-6)
    return float(index + min(max((line[index - 1] - line[index + 1]) / (2 * bend), -0.5), 0.5))

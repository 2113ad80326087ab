"""Finding what changed, so that a still scene costs little more than its decoding."""

import math

import cv2
import numpy as np

from hdtcore.arrays import Image
from hdtcore.geometry import Box

REFRESH_SECONDS = 1.0
"""A frame is passed on at least this often, whether or not it changed."""

_CELL = 8
_MIN_DIFFERENCE = 6.0
_NOISE_FACTOR = 6.5
_FEWEST_CELLS, _MAX_BOXES = 4, 24
_SHAKE = 0.12  # of a cell
_NEIGHBOURS, _REACH = np.ones((3, 3), np.uint8), np.ones((5, 5), np.uint8)


class ChangeGate:
    """Compares each frame with the last one that it passed, so slow drift adds up."""

    def __init__(self) -> None:
        self._reference: Image | None = None
        self._shape: tuple[int, ...] = ()
        self._passed_at = self._checked_at = -math.inf

    def is_due(self, pts: float, pause: float) -> bool:
        """Say whether this pause has gone by since the last check, or the clock cannot tell."""
        return not 0 < pts - self._checked_at < pause

    def check(self, grey: Image, pts: float, *, insist: bool = False) -> list[Box] | None:
        """Return the boxes that changed, perhaps none, or None if the frame need not be parsed."""
        self._checked_at, (height, width) = pts, grey.shape
        columns, rows = max(1, width // _CELL), max(1, height // _CELL)
        # Sixteen pixels of each cell average out the noise, at a fraction of the cost of all 64.
        sampled = cv2.resize(grey, (2 * columns, 2 * rows), interpolation=cv2.INTER_LINEAR)
        cells = cv2.resize(sampled, (columns, rows), interpolation=cv2.INTER_AREA)
        changes: list[Box] = [(0, 0, width, height)]
        if self._reference is not None and self._shape == grey.shape:
            changes = _changed_boxes(cells, self._reference, width / columns, height / rows)
        if not (changes or insist or abs(pts - self._passed_at) >= REFRESH_SECONDS):
            return None
        self._reference, self._shape, self._passed_at = cells, grey.shape, pts
        return changes


def _changed_boxes(
    cells: Image, reference: Image, cell_width: float, cell_height: float
) -> list[Box]:
    difference = cv2.absdiff(cells, reference)
    # Mean difference is the noise. The ceiling keeps what really moved from counting as much.
    noise = cv2.mean(cv2.threshold(difference, 4, 4, cv2.THRESH_TRUNC)[1])[0]
    # A strong edge flickers in proportion, when the camera shakes by less than a pixel.
    contrast = cv2.morphologyEx(reference, cv2.MORPH_GRADIENT, _NEIGHBOURS)
    beyond = cv2.addWeighted(difference, 1, contrast, -_SHAKE, 0)
    changed = (beyond > max(_MIN_DIFFERENCE, _NOISE_FACTOR * noise)).view(np.uint8)
    if cv2.countNonZero(changed) < _FEWEST_CELLS:
        return []
    # Compression and a shaking pole change a cell here and there, and nothing is that small.
    changed &= cv2.boxFilter(changed, -1, _REACH.shape, normalize=False) >= _FEWEST_CELLS
    outlines, _ = cv2.findContours(
        cv2.dilate(changed, _REACH), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    if len(outlines) > _MAX_BOXES:
        outlines = [np.concatenate(outlines)]
    return [
        (x * cell_width, y * cell_height, width * cell_width, height * cell_height)
        for x, y, width, height in map(cv2.boundingRect, outlines)
    ]

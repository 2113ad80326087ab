"""Regional histograms of gradient orientation: what a root's template is made of."""

import math

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel

CELL = 4
CHANNELS = 8
"""Six orientations and their sum, each over the contrast nearby, and then that sum as it is."""

_BINS = 6
_CHROMA_GAIN = 2.0


def orientation_cells(picture: Image) -> Floats:
    """Return the (rows, columns, CHANNELS) of a YCrCb picture, for each whole cell."""
    sums = _pooled(np.ascontiguousarray(picture.transpose(2, 0, 1)))
    total = np.ascontiguousarray(sums[..., _BINS])
    contrast = cv2.sqrt(cv2.GaussianBlur(total * total, (5, 5), 1.5))
    return _normalised(sums, np.asarray(contrast))


@kernel(fastmath=True)
def _pooled(planes: Image) -> Floats:
    height, width = planes.shape[1:]
    rows, columns = height // CELL, width // CELL
    sums = np.zeros((rows, columns, CHANNELS), np.float32)
    # A gradient over three channels, at twice its angle so that its sign does not matter.
    cosines = np.zeros(width, np.float32)
    sines, scales = np.zeros_like(cosines), np.zeros_like(cosines)
    band = np.zeros((_BINS, width), np.float32)
    for y in range(rows * CELL):
        cosines[:], sines[:] = 0, 0
        for channel in range(3):
            gain = np.float32(_CHROMA_GAIN**2 if channel else 1)
            above, here = planes[channel, max(y - 1, 0), 1:], planes[channel, y]
            below, right = planes[channel, min(y + 1, height - 1), 1:], here[2:]
            for x in range(width - 2):
                dx = np.float32(right[x]) - np.float32(here[x])
                dy = np.float32(below[x]) - np.float32(above[x])
                cosines[x + 1] += gain * (dx * dx - dy * dy)
                sines[x + 1] += gain * np.float32(2) * dx * dy
        for x in range(width):
            squared = np.sqrt(cosines[x] * cosines[x] + sines[x] * sines[x]) + np.float32(1e-3)
            scales[x] = np.float32(1) / (squared * np.sqrt(squared))
        for index in range(_BINS):
            angle = 2 * math.pi * index / _BINS
            cos, sin, line = np.float32(math.cos(angle)), np.float32(math.sin(angle)), band[index]
            for x in range(width):
                along = max(cosines[x] * cos + sines[x] * sin, np.float32(0))
                line[x] += along * along * scales[x]
        if y % CELL == CELL - 1:
            for column in range(columns):
                for index in range(_BINS):
                    total = np.float32(0)
                    for step in range(CELL):
                        total += band[index, column * CELL + step]
                    sums[y // CELL, column, index] = total / CELL**2
                    sums[y // CELL, column, _BINS] += total / CELL**2
            band[:] = 0
    return sums


@kernel(fastmath=True)
def _normalised(sums: Floats, contrast: Floats) -> Floats:
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            cell, scale = sums[row, column], np.float32(1) / (contrast[row, column] + np.float32(6))
            cell[_BINS + 1] = np.sqrt(cell[_BINS]) * np.float32(0.08)
            for index in range(_BINS):
                cell[index] = min(cell[index] * scale, np.float32(0.7))
            cell[_BINS] = min(cell[_BINS] * scale, np.float32(1.4)) * np.float32(0.5)
    return sums

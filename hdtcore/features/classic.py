"""The classic dictionary of Zhu, Chen and Yuille: features that need no training."""

import math

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel

_ANGLES = range(0, 180, 30)
LEAF_FEATURES = (
    "grey", "red chroma", "blue chroma", "Ix", "Iy", "gradient", "gradient cos", "gradient sin",
    "Canny",
    *(f"DOOG{scale} {angle}" for scale in (1, 2) for angle in _ANGLES),
    *(f"bar {angle}" for angle in _ANGLES),
)  # fmt: skip
"""The 27 local ones. A DOOG is a difference of offset Gaussians; a bar is one of three."""
_REGIONAL = ("histogram", "histogram dx", "histogram dy")
REGIONAL_FEATURES = (
    *(f"{name} {reach}" for reach in ("near", "far") for name in _REGIONAL),
    "grey mean", "grey deviation", "gradient mean",
)  # fmt: skip
"""Means round a cell. "histogram" is that of the log-ratio of the figure's and ground's colours."""
FEATURES = LEAF_FEATURES + REGIONAL_FEATURES

_NEAR, _FAR = (3, 3), (9, 9)


def classic_features(window: Image, figure: Floats, features: Floats) -> None:
    """Write a map for each of FEATURES, of about unit size.

    Args:
        window: YCrCb, with two pixels a cell each way.
        figure: (rows, columns) log-ratios of how well a cell's colour fits figure and ground.
        features: float32 (at least FEATURES, rows, columns), for the result.
    """
    size = figure.shape[::-1]
    edges = cv2.Canny(cv2.GaussianBlur(window[..., 0], (3, 3), 0), 30, 70)
    fine = cv2.resize(window.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    coarse = cv2.GaussianBlur(fine, (5, 5), 1.3)
    _local(_framed(fine), _framed(coarse), features)
    features[8] = cv2.resize(edges, size, interpolation=cv2.INTER_AREA) / 128

    regional = features[len(LEAF_FEATURES) :]
    lean = np.tanh(figure * np.float32(0.5))
    for first, reach in ((0, _NEAR), (3, _FAR)):
        regional[first] = mean = cv2.blur(lean, reach)
        regional[first + 1], regional[first + 2] = (
            cv2.Sobel(mean, -1, *axis, scale=reach[0] / 16) for axis in ((1, 0), (0, 1))
        )
    grey = features[0]
    regional[6] = mean = cv2.blur(grey, _FAR)
    regional[7] = 2 * np.sqrt(np.maximum(cv2.blur(grey * grey, _FAR) - mean * mean, 0))
    regional[8] = cv2.blur(features[5], _FAR)


def _framed(picture: Image) -> Floats:
    return np.asarray(cv2.copyMakeBorder(picture, 1, 1, 1, 1, cv2.BORDER_REPLICATE))


@kernel(fastmath=True)
def _local(fine: Floats, coarse: Floats, out: Floats) -> None:
    """Write the leaf features but Canny's. Oriented ones are steered from those along x and y."""
    angles = np.arange(6) * (math.pi / 6)
    cosines, sines = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    columns = out.shape[2]
    # Over all three colours: dx dx, dx dy and dy dy at each scale; then the grey's curvatures.
    sums = np.empty((9, columns), np.float32)
    for y in range(out.shape[1]):
        sums[:] = 0
        for x in range(columns):
            for first, picture, gain in ((0, fine, 0.03), (3, coarse, 0.06)):
                for colour in range(3):
                    scale = np.float32(gain * (2 if colour else 1))
                    dx = scale * (picture[y + 1, x + 2, colour] - picture[y + 1, x, colour])
                    dy = scale * (picture[y + 2, x + 1, colour] - picture[y, x + 1, colour])
                    sums[first, x] += dx * dx
                    sums[first + 1, x] += dx * dy
                    sums[first + 2, x] += dy * dy
            here = fine[y + 1, x + 1, 0]
            out[0, y, x] = (here - 128) / 100
            out[1, y, x] = (fine[y + 1, x + 1, 1] - 128) / 25
            out[2, y, x] = (fine[y + 1, x + 1, 2] - 128) / 25
            out[3, y, x] = (fine[y + 1, x + 2, 0] - fine[y + 1, x, 0]) / 80
            out[4, y, x] = (fine[y + 2, x + 1, 0] - fine[y, x + 1, 0]) / 80
            sums[6, x] = fine[y + 1, x + 2, 0] + fine[y + 1, x, 0] - 2 * here
            sums[7, x] = (
                fine[y + 2, x + 2, 0] + fine[y, x, 0] - fine[y, x + 2, 0] - fine[y + 2, x, 0]
            )
            sums[8, x] = fine[y + 2, x + 1, 0] + fine[y, x + 1, 0] - 2 * here
        one = np.float32(1)
        for x in range(columns):
            energy = sums[0, x] + sums[2, x]
            out[5, y, x] = _squash(np.sqrt(energy))
            out[6, y, x] = (sums[0, x] - sums[2, x]) / (energy + one / 20)
            out[7, y, x] = (sums[1, x] + sums[1, x]) / (energy + one / 20)
        for index in range(6):
            cos, sin = cosines[index], sines[index]
            a, b, c = cos * cos, (cos + cos) * sin, sin * sin
            for octave in range(2):
                xx, xy, yy = sums[3 * octave], sums[3 * octave + 1], sums[3 * octave + 2]
                line = out[9 + 6 * octave + index, y]
                for x in range(columns):
                    line[x] = _squash(np.sqrt(abs(a * xx[x] + b * xy[x] + c * yy[x])))
            line = out[21 + index, y]
            for x in range(columns):
                bend = a * sums[6, x] + b * sums[7, x] * (one / 4) + c * sums[8, x]
                line[x] = _squash(abs(bend) * (one / 30))


@kernel(fastmath=True, inline="always")
def _squash(strength: np.float32) -> np.float32:
    """Bound a response, so that one hard edge cannot outvote the rest."""
    return (strength + strength) / (np.float32(1) + strength)

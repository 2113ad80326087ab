"""Telling figure from ground by the colours of one picture, given a guess at the figure."""

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel

_GREYS, _HUES = 16, 14
_LEAST_CHROMA_SPREAD = 4.0


def colour_odds(picture: Image, chance: Floats) -> tuple[Floats, float]:
    """Compare the histograms of a YCrCb picture's figure and ground.

    Args:
        picture: (rows, columns, 3).
        chance: For each pixel, that it is of the figure.

    Returns:
        Each pixel's log-likelihood ratio, and the histograms' Bhattacharyya distance.
    """
    return _compare(np.ascontiguousarray(picture), np.ascontiguousarray(chance, np.float32))


def logit(chance: Floats, *, doubt: float) -> Floats:
    """Return log-odds, for probabilities that are never within `doubt` of 0 or 1."""
    return np.asarray(np.log((chance + np.float32(doubt)) / (np.float32(1 + doubt) - chance)))


@kernel(fastmath=True)
def _compare(picture: Image, chance: Floats) -> tuple[Floats, float]:
    pixels, chances = picture.reshape(-1, 3), chance.ravel()
    # Chroma is binned by its own spread, since a dull picture uses little of its range.
    tables = np.empty((3, 256), np.int32)
    for level in range(256):
        tables[0, level] = int(_GREYS * (level / 256) ** 0.7) * _HUES**2
    for channel in (1, 2):
        sample = pixels[::7, channel]
        mean, spread = sample.mean(), max(sample.std(), _LEAST_CHROMA_SPREAD)
        for level in range(256):
            step = int(min(max(_HUES / 2 + (level - mean) / spread * 2.6, 0), _HUES - 1))
            tables[channel, level] = step * (_HUES if channel == 1 else 1)
    bins = np.empty(len(pixels), np.int32)
    counts = np.zeros((2, _GREYS * _HUES**2), np.float32)
    for index in range(len(pixels)):
        grey, red, blue = pixels[index, 0], pixels[index, 1], pixels[index, 2]
        bins[index] = own = tables[0, grey] + tables[1, red] + tables[2, blue]
        counts[0, own] += chances[index]
        counts[1, own] += 1 - chances[index]
    figure, ground = _smoothed(counts[0]), _smoothed(counts[1])
    ratios, shared = np.zeros(len(figure), np.float32), np.float32(1e-3)
    for own in range(len(figure)):
        if counts[0, own] + counts[1, own] > 0:
            floor = np.float32(0.01) * (figure[own] + ground[own]) + np.float32(1e-5)
            ratios[own] = np.log((figure[own] + floor) / (ground[own] + floor))
    for own in range(len(figure)):
        shared += np.sqrt(figure[own] * ground[own])
    return ratios[bins].reshape(chance.shape), -np.log(shared)


@kernel(fastmath=True)
def _smoothed(counts: Floats) -> Floats:
    """Return a flat histogram blurred along each of its three axes, with a sum of 1."""
    for step in (1, _HUES, _HUES**2):
        blurred = counts * np.float32(4)
        later, earlier = blurred[step:], counts[step:]
        for own in range(len(later)):
            later[own] += counts[own]
        for own in range(len(later)):
            blurred[own] += earlier[own]
        counts = blurred
    return counts * (np.float32(1) / (counts.sum() + np.float32(1e-6)))  # type: ignore[no-any-return]

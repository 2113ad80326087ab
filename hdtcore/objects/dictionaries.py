"""The two dictionaries. Each turns a window into a map of log-likelihood ratios for every part."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image, Integers
from hdtcore.compiling import kernel
from hdtcore.features.classic import FEATURES, classic_features
from hdtcore.features.filterbank import FilterBank
from hdtcore.learning.logistic import sigmoid
from hdtcore.objects.colours import colour_odds, logit

TERMS = (*FEATURES, "x", "y")
"""What the classic dictionary has a Gaussian for: the features, and the place in the window."""
PLACE_UNIT = 10
"""Cells to one unit of those last two, which keeps them as small as the rest."""

_REACH = 3.3  # deviations
_UNLIKELY = -20.0


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a dictionary says of one window.

    Attributes:
        maps: (parts, rows, columns).
        figure: For each cell, the log-odds that it is on the object.
        verdict: The log-odds that the window shows the object, or 0 for no opinion.
    """

    maps: Floats
    figure: Floats
    verdict: float


class Dictionary(Protocol):
    """Either of them."""

    def __call__(self, window: Image, prior: Floats) -> Evidence:
        """Read a YCrCb window of two pixels a cell, given each cell's usual chance of figure."""


def classic_terms(window: Image, prior: Floats) -> tuple[Floats, Floats]:
    """Return a window's (TERMS, rows, columns), and the figure's log-odds."""
    cells = cv2.resize(window, prior.shape[::-1], interpolation=cv2.INTER_AREA)
    expected = np.float32(0.7) * logit(prior, doubt=0.03)
    ratios, _ = colour_odds(cells, prior)
    ratios, _ = colour_odds(cells, sigmoid(expected + ratios))
    terms = np.empty((len(TERMS), *prior.shape), np.float32)
    classic_features(window, ratios, terms)
    terms[-2] = np.arange(prior.shape[1]) / PLACE_UNIT
    terms[-1] = np.arange(prior.shape[0])[:, None] / PLACE_UNIT
    return terms, expected + ratios


class ClassicDictionary:
    """A weighted sum of log-ratios of Gaussians, on the part and off it, one for each term.

    Args:
        ratios: (parts, TERMS, 3). Each log-ratio is a quadratic; these are its coefficients.
        weights: (parts, TERMS).
    """

    def __init__(self, ratios: Floats, weights: Floats) -> None:
        self._quadratics = (ratios * weights[..., None]).astype(np.float32)
        # A part whose place counts is looked for only as far as its Gaussians in x and y reach.
        variances = -0.5 / np.minimum(ratios[:, -2:, 2], -1e-6)
        means, reach = ratios[:, -2:, 1] * variances, _REACH * np.sqrt(variances)
        reach[~weights[:, -2:].any(1)] = 1e3
        self._bounds = (
            (PLACE_UNIT * np.stack([means - reach, means + reach])).clip(0, 1e4).astype(int)
        )

    def __call__(self, window: Image, prior: Floats) -> Evidence:
        """See `Dictionary`."""
        terms, figure = classic_terms(window, prior)
        return Evidence(self.maps(terms), figure, 0.0)

    def maps(self, terms: Floats) -> Floats:
        """Return the parts' maps for a window's terms."""
        return _summed(terms, self._quadratics, self._bounds)


class LearnedDictionary:
    """A filter bank whose maps are the parts', then the figure's, then one of verdicts."""

    def __init__(self, graph: bytes) -> None:
        self._bank = FilterBank(graph)

    def __call__(self, window: Image, prior: Floats) -> Evidence:
        """See `Dictionary`."""
        maps = self._bank(window[None])[0]
        return Evidence(maps[:-2], maps[-2], float(maps[-1].mean()))


@kernel(fastmath=True)
def _summed(terms: Floats, quadratics: Floats, bounds: Integers) -> Floats:
    maps = np.full((len(quadratics), *terms.shape[1:]), np.float32(_UNLIKELY))
    columns = terms.shape[2]
    for part in range(len(maps)):
        (left, top), (right, bottom) = bounds[0, part], bounds[1, part]
        # Whole rows, since one long loop is quicker than many short ones.
        own = maps[part, top : bottom + 1].ravel()
        own[:] = quadratics[part, :, 0].sum()
        for term in range(len(terms)):
            slope, curve = quadratics[part, term, 1], quadratics[part, term, 2]
            if slope or curve:
                values = terms[term].ravel()[top * columns :]
                for cell in range(len(own)):
                    own[cell] += values[cell] * (slope + curve * values[cell])
        maps[part, :, :left] = _UNLIKELY
        maps[part, :, right + 1 :] = _UNLIKELY
    return maps

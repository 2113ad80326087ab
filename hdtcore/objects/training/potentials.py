"""The classic dictionary's log-ratios, their first weights, and the problem that refines them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.features.classic import LEAF_FEATURES
from hdtcore.hdt import Parse
from hdtcore.hdt.problem import ParseProblem
from hdtcore.learning.chance import Rng
from hdtcore.learning.logistic import fit_logistic
from hdtcore.objects.dictionaries import PLACE_UNIT, TERMS, ClassicDictionary
from hdtcore.objects.structure import Structure

_NEAR_MISSES = 6
_PLACE_WEIGHT = 0.7
_FAR_REGIONAL = TERMS.index("histogram far")


def learn_ratios(
    rng: Rng, structure: Structure, terms: Sequence[Floats], leaves: Floats
) -> tuple[Floats, Floats]:
    """Return each part's log-ratios, and weights under which their sum is one too.

    Args:
        rng: For the places off the parts.
        structure: The parts.
        terms: Each training window's.
        leaves: (windows, leaves, 2), the true places in them.
    """
    places = structure.places(leaves)
    spreads = places.std(0) + 0.5
    misses = places.mean(0) + rng.normal(0, 1.3 * spreads + 1, (_NEAR_MISSES, *places.shape))
    on = np.array([_sample(own, points) for own, points in zip(terms, places, strict=True)])
    off = np.array([[_sample(own, p) for own, p in zip(terms, row, strict=True)] for row in misses])
    off = off.reshape(-1, *on.shape[1:])
    # Equal widths keep a ratio from rewarding values that neither side has seen.
    width_on = np.minimum(on.var(0), off.var(0)) + 0.003
    ratios = _log_gaussian(on.mean(0), width_on) - _log_gaussian(off.mean(0), off.var(0) + 0.003)
    ratios[:, -2:] = _log_gaussian(
        places.mean(0) / PLACE_UNIT, (spreads / PLACE_UNIT) ** 2, peak=1.0
    )

    weights = np.zeros(ratios.shape[:2])
    outcomes = np.repeat([1.0, 0.0], [len(on), len(off)])
    values = _evaluate(ratios, np.concatenate([on, off]))
    for part, level in enumerate(structure.levels):
        # Leaves read the local features, and the near regional ones. Higher parts read regions.
        used = slice(len(LEAF_FEATURES), -2) if level else slice(_FAR_REGIONAL)
        cues = np.column_stack([np.ones(len(values)), values[:, part, used]])
        weights[part, used] = fit_logistic(cues, outcomes, ridge=20.0)[1:] * (0.5 if level else 1)
        weights[part, -2:] = 0 if level else _PLACE_WEIGHT
    return ratios, weights


@dataclass(frozen=True, slots=True)
class ClassicProblem:
    """A parse problem whose input is a window's terms.

    Its weights are the hierarchy's, and then the flattened weights of the log-ratios. The
    hierarchy's own weight on each map stays at 1.
    """

    parsing: ParseProblem
    structure: Structure
    ratios: Floats
    used: Flags
    """Which terms each part reads."""

    def split(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return the hierarchy's weights, and the (parts, TERMS) of the log-ratios."""
        count = len(self.structure.hierarchy.weight_names)
        return weights[:count], weights[count:].reshape(self.ratios.shape[:2])

    def inputs(self, weights: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Return the weights and maps for the engine."""
        own, term_weights = self.split(weights)
        return own, ClassicDictionary(self.ratios, term_weights).maps(x)

    def features(self, x: Floats, y: Parse | None) -> Floats:
        """Return the shape features, and each found part's log-ratios at its place."""
        names, nodes = self.structure.hierarchy.weight_names, self.structure.nodes
        shape = self.parsing.features(x, y) * [": map " not in name for name in names]
        if y is None:
            return np.append(shape, np.zeros(self.ratios.shape[:2]))
        # The engine interpolates each map between the four cells round a part.
        places = y.states[nodes, :2].clip(0, np.subtract(x.shape[:0:-1], 1))
        corners = np.floor(places) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None]
        shares = (1 - np.abs(corners - places)).prod(2, keepdims=True)
        values = (
            shares * _evaluate(self.ratios, np.array([_sample(x, own) for own in corners]))
        ).sum(0)
        return np.append(shape, values * self.used * y.found[nodes, None])

    def loss(self, truth: Parse | None, y: Parse | None) -> float:
        """Return the share of leaves that are astray."""
        return self.parsing.loss(truth, y)

    def best(self, weights: Floats, x: Floats) -> Parse | None:
        """Return the best parse."""
        return self.parsing.best(*self.inputs(weights, x))

    def most_violating(self, weights: Floats, x: Floats, truth: Parse | None) -> Parse | None:
        """Search with the loss taken off the energy."""
        return self.parsing.most_violating(*self.inputs(weights, x), truth)


def _sample(terms: Floats, points: Floats) -> Floats:
    """Return the (points, TERMS) at the nearest cells."""
    x, y = points.round().clip(0, np.subtract(terms.shape[:0:-1], 1)).astype(int).T
    return terms[:, y, x].T


def _log_gaussian(mean: Floats, variance: Floats, *, peak: float | None = None) -> Floats:
    """Return the coefficients of 1, f and f squared in a log density, or in one of this height."""
    height = -0.5 * np.log(variance) if peak is None else peak
    return np.stack([height - 0.5 * mean**2 / variance, mean / variance, -0.5 / variance], -1)


def _evaluate(ratios: Floats, values: Floats) -> Floats:
    return np.asarray(ratios[..., 0] + values * (ratios[..., 1] + values * ratios[..., 2]))

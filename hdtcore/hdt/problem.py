"""Any HDT under the learners' contract."""

from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.hdt.hierarchy import Hierarchy
from hdtcore.hdt.search import Guide, Parse, Pruning, search

_MISSING_LOSS = 0.5
_INSISTENT = 1e3


@dataclass(frozen=True, slots=True)
class ParseProblem:
    """An input is maps. A structure is a parse, or None for no object, whose features are zero.

    A score is minus an energy. The loss is the mean over the leaves of 1 for one found further than
    `tolerance` cells from its true place, and a half for one missed. A wrong answer to whether
    there is an object at all costs 1. With `always_present`, no energy is too high for an answer.
    """

    hierarchy: Hierarchy
    pruning: Pruning
    tolerance: float
    always_present: bool = False

    def true_parse(self, weights: Floats, maps: Floats, points: Floats) -> Parse | None:
        """Return the best parse that finds no leaf away from its one of (leaves, 2) `points`.

        Labels give only the leaves' places. This completes them with the latent states.
        """
        guide = Guide(points, self.tolerance, _INSISTENT)
        return self._below(_INSISTENT / 2, weights, maps, guide)

    def features(self, x: Floats, y: Parse | None) -> Floats:
        """Return minus the features of the energy."""
        return np.zeros_like(self.hierarchy.default_weights) if y is None else -y.features

    def loss(self, truth: Parse | None, y: Parse | None) -> float:
        """Return the loss that the class describes."""
        if truth is None or y is None:
            return float(truth is not y)
        leaves = self.hierarchy.leaves
        astray = np.hypot(*(y.states[leaves, :2] - truth.states[leaves, :2]).T) > self.tolerance
        missed = np.logical_and(truth.found[leaves], np.isfinite(y.states[leaves, 0]))
        return float(np.where(y.found[leaves], astray, _MISSING_LOSS * missed).mean())

    def best(self, weights: Floats, x: Floats) -> Parse | None:
        """Return the best parse, if its energy is below 0."""
        return self._below(self._absence, weights, x, None)

    def most_violating(self, weights: Floats, x: Floats, truth: Parse | None) -> Parse | None:
        """Search with the loss taken off the energy, leaf by leaf."""
        if truth is None:
            return self._below(1.0, weights, x, None)
        leaves, tempting = self.hierarchy.leaves, weights.copy()
        for leaf in leaves:
            missing = self.hierarchy.weight_index(self.hierarchy.names[leaf], "missing")
            tempting[missing] -= truth.found[leaf] * _MISSING_LOSS / len(leaves)
        guide = Guide(truth.states[leaves, :2], self.tolerance, -1 / len(leaves))
        return self._below(self._absence - 1, tempting, x, guide)

    @property
    def _absence(self) -> float:
        """The energy of there being no object."""
        return np.inf if self.always_present else 0.0

    def _below(
        self, energy: float, weights: Floats, maps: Floats, guide: Guide | None
    ) -> Parse | None:
        parses = search(self.hierarchy, weights, maps, self.pruning, guide=guide)
        return parses[0] if parses and parses[0].energy < energy else None

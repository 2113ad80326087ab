"""The landmark head under the learners' contract, with the lecture's loss."""

from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces.maxsum import Evidence, LandmarkSearch, Placement, features
from hdtcore.faces.trees import Trees


@dataclass(frozen=True, slots=True)
class LandmarkProblem:
    """An input is the filters' evidence, and a structure a placement. Weights are flattened."""

    trees: Trees

    def truth(self, x: Evidence, view: int, points: Floats) -> Placement:
        """Return the placement of (landmarks, 2) labelled points, at their nearest cells."""
        rows, columns = x.maps.shape[2:]
        across, down = points.round().clip(0, (columns - 1, rows - 1)).astype(int).T
        cells = down * columns + across
        return Placement(view, cells, x.places()[np.arange(len(cells)), cells])

    def features(self, x: Evidence, y: Placement) -> Floats:
        """Return the features that `trees` describes."""
        return features(self.trees, x, y).ravel()

    def loss(self, truth: Placement, y: Placement) -> float:
        """Return the landmarks' mean error over the face's size, or 1 for a wrong view."""
        if y.view != truth.view:
            return 1.0
        return float(np.hypot(*(y.places - truth.places).T).mean() / _size(truth))

    def best(self, weights: Floats, x: Evidence) -> Placement:
        """Return the best placement."""
        return self._search(weights)(x)[0]

    def most_violating(self, weights: Floats, x: Evidence, truth: Placement) -> Placement:
        """Return the best once the loss, a sum over landmarks, has joined the unary potentials."""
        errors = np.linalg.norm(x.places() - truth.places[:, None], axis=2) / _size(truth)
        losses = np.ones((len(x.views), *errors.shape))
        losses[truth.view] = errors
        return self._search(weights)(x, losses / len(errors))[0]

    def _search(self, weights: Floats) -> LandmarkSearch:
        return LandmarkSearch(self.trees, weights.reshape(len(self.trees.parents), -1))


def _size(truth: Placement) -> float:
    return float(np.ptp(truth.places, axis=0).max())

"""The plate head under the learners' contract, with the lecture's column loss."""

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.plates.tiling import TEMPLATE_COLUMNS, best_tilings, characters_of


class TilingProblem:
    """An input is (columns, features). A structure is the template column over each column.

    The weights are the flattened (template columns, features) templates.
    """

    def __init__(self, template_columns: int = TEMPLATE_COLUMNS) -> None:
        self._owners = characters_of(np.arange(template_columns))

    def features(self, x: Floats, y: Integers) -> Floats:
        """Return, for each template column, the sum of the image columns that it covers."""
        joint = np.zeros((len(self._owners), x.shape[1]))
        np.add.at(joint, y, x)
        return joint.ravel()

    def loss(self, truth: Integers, y: Integers) -> float:
        """Return the share of columns that are covered by the wrong character."""
        return float(np.mean(characters_of(truth) != characters_of(y)))

    def best(self, weights: Floats, x: Floats) -> Integers:
        """Return the best tiling."""
        return _best_covering(self.potentials(weights, x))

    def most_violating(self, weights: Floats, x: Floats, truth: Integers) -> Integers:
        """Return the best tiling once the loss, a sum over columns, has joined the potentials."""
        column_losses = (characters_of(truth)[:, None] != self._owners) / len(x)
        return _best_covering(self.potentials(weights, x) + column_losses)

    def potentials(self, weights: Floats, x: Floats) -> Floats:
        """Return the correlation of every image column with every template column."""
        return x @ weights.reshape(len(self._owners), -1).T


def _best_covering(potentials: Floats) -> Integers:
    return best_tilings(potentials)[0].template_columns(len(potentials))

"""The landmark head's model: a tree of landmarks for each view (Flach and Franc, 11.B).

A landmark's state is a cell of the crop. Its place is that cell plus the offset that the filters
give there. The score of a view with a cell for each landmark is `weights[view] · features`, and the
features are, in order:

- a constant, and the filters' score for the view;
- for each landmark, the filters' score at its cell, less the best that any cell has;
- for each landmark, minus the squared deviation in x and in y of its displacement from its parent,
  over twice the variance. The root's are 0.

They are scaled so that weights near 1 give scores in the units of the lecture's loss.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError

VIEW_UNIT, POINT_UNIT = 0.25, 0.002
FIRST_UNARY = 2

_EDGE_WEIGHT = 0.05  # the filters have seen the whole face, so shape need only break their ties
_LEAST_VARIANCE = 0.01


@dataclass(frozen=True)
class Trees:
    """The structure of every view's tree.

    Attributes:
        parents: (views, landmarks). A root is its own parent.
        means: (views, landmarks, 2) of the usual displacement from the parent, in cells.
        precisions: The same shape, of one over twice its variance.
    """

    parents: Integers
    means: Floats
    precisions: Floats

    def __post_init__(self) -> None:
        self.order  # noqa: B018 (it checks the parents)

    @cached_property
    def order(self) -> Integers:
        """Each view's landmarks, with children before their parents."""
        count = self.parents.shape[1]
        if self.parents.min() < 0 or self.parents.max() >= count:
            raise ParameterError(f"expected parents from 0 to {count - 1}")
        above: Integers = np.broadcast_to(np.arange(count), self.parents.shape)
        depths = np.zeros_like(self.parents)
        for _ in range(count):
            higher = np.take_along_axis(self.parents, above, 1)
            above, depths = higher, depths + (higher != above)
        if np.ptp(above, axis=1).any():
            raise ParameterError("expected the parents of each view to make one tree")
        return np.argsort(-depths, axis=1, kind="stable")

    @property
    def default_weights(self) -> Floats:
        """The weights that learning starts from, a row for each view."""
        views, count = self.parents.shape
        row = [0.0, 1.0, *[1.0] * count, *[_EDGE_WEIGHT] * 2 * count]
        return np.tile(row, (views, 1))

    @property
    def lowest_weights(self) -> Floats:
        """0 for the unary and displacement terms, whose sign the search's bounds rest on."""
        lowest = np.zeros_like(self.default_weights)
        lowest[:, :FIRST_UNARY] = -np.inf
        return lowest


def learn_trees(shapes: Sequence[Floats]) -> Trees:
    """Link the landmarks whose displacements vary least, given each view's (n, landmarks, 2)."""
    parents, means, precisions = [], [], []
    for points in shapes:
        centred = (points - points.mean(0)).transpose(2, 1, 0)
        moments = centred @ centred.mT / len(points)
        own = np.diagonal(moments, axis1=1, axis2=2)
        variances = own[:, :, None] + own[:, None] - 2 * moments + _LEAST_VARIANCE
        parent = _spanning_tree(variances.sum(0))
        parents.append(parent)
        means.append((points - points[:, parent]).mean(0))
        precisions.append(0.5 / variances[:, np.arange(len(parent)), parent].T)
    return Trees(np.array(parents), np.array(means), np.array(precisions))


def _spanning_tree(costs: Floats) -> Integers:
    """Return the parents in the cheapest tree, by Prim's algorithm from the most central node."""
    root = int(costs.sum(1).argmin())
    parents, outside = np.full(len(costs), root), np.arange(len(costs)) != root
    while outside.any():
        cheapest = costs[np.arange(len(costs)), parents]
        joining = np.where(outside, cheapest, np.inf).argmin()
        outside[joining] = False
        parents[outside & (costs[joining] < cheapest)] = joining
    return parents

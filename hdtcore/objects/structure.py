"""An object's hierarchy: grouped by weighted aggregation, and shaped by the examples' leaves.

A model file holds only the groups and the shapes. The hierarchy is rebuilt from them.
"""

import itertools
import math

import numpy as np

from hdtcore.arrays import Complexes, Flags, Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.geometry import as_complex
from hdtcore.hdt import And, Hierarchy, Leaf, Link, Node, Or, Pose, Spread
from hdtcore.objects import plenty

MAX_LEAVES = 128

_DISTANCE_WEIGHT, _NEIGHBOUR_WEIGHT = 0.5, 1.0  # the paper's beta 1 and beta 2
_GROUP = 3
_LEAST_SPREAD = np.array([0.08, 0.15, 0.15])
_MISSING_COST = 1.5
_WORTH_A_BRANCH = 0.62


def aggregate(points: Floats) -> Integers:
    """Return the parent of each part, for (leaves, 2) points in order along a boundary.

    Parts are numbered from the leaves up, level by level. The root is last, and its parent is -1.
    """
    count = len(points)
    if not 3 <= count <= MAX_LEAVES:
        raise ParameterError(f"expected 3 to {MAX_LEAVES} leaves, got {count}")
    parents, level, places = [-1] * count, list(range(count)), as_complex(points)
    touching = np.roll(np.eye(count, dtype=bool), 1, 1)
    touching |= touching.T
    while len(level) > 1:
        groups = _groups(places, touching)
        for group in groups:
            for member in group:
                parents[level[member]] = len(parents)
            parents.append(-1)
        level = list(range(len(parents) - len(groups), len(parents)))
        places = np.array([places[group].mean() for group in groups])
        touching = np.array([[touching[np.ix_(a, b)].any() for b in groups] for a in groups])
    return np.array(parents)


def _groups(places: Complexes, touching: Flags) -> list[list[int]]:
    """Join the vertices with the greatest affinity, in threes where the count allows."""
    if len(places) <= _GROUP + 1:
        return [list(range(len(places)))]
    distances = np.abs(places[:, None] - places)
    spacing = np.median(np.sort(distances, 1)[:, 1]) + 1e-6
    affinity = np.exp(-_DISTANCE_WEIGHT * distances / spacing + _NEIGHBOUR_WEIGHT * touching)
    np.fill_diagonal(affinity, 0)
    spare, groups = list(range(len(places))), []
    while spare:
        # The loneliest vertex chooses first, so that none is left without neighbours.
        group = [spare.pop(int(affinity[np.ix_(spare, spare)].sum(1).argmin()))]
        size = 2 if len(spare) == _GROUP else _GROUP
        while spare and len(group) < size:
            group.append(spare.pop(int(affinity[np.ix_(spare, group)].sum(1).argmax())))
        groups.append(sorted(group))
    return groups


class Structure:
    """The HDT for a grouping and for examples of its leaves. Part i reads map i.

    A part's position is the mean of its children's. Where its children take two clearly different
    arrangements in `shapes`, as a head or a leg does, it is an OR of two ANDs.

    Args:
        parents: As `aggregate` returns them.
        shapes: (examples, leaves, 2), in a window's cells.
        real: How many of the first shapes were seen, and not made by deforming one.

    Attributes:
        hierarchy: For the search.
        levels: Each part's height above the leaves.
        nodes: Each part's index in the hierarchy.
    """

    def __init__(self, parents: Integers, shapes: Floats, real: int) -> None:
        count, leaves = len(parents), shapes.shape[1]
        ordered = (parents[:-1] > np.maximum(np.arange(count - 1), leaves - 1)).all()
        if count <= leaves or not ordered or parents.max() >= count:
            raise ParameterError("expected each part to be listed before its parent")
        self.parents, self.leaves = parents, leaves
        self.children = [np.flatnonzero(parents == part).tolist() for part in range(count)]
        self.levels = [0] * leaves
        for children in self.children[leaves:]:
            if len(children) < 2:
                raise ParameterError("expected each part to have two children or more")
            self.levels.append(1 + max(self.levels[child] for child in children))
        ranks = {level: itertools.count(1) for level in self.levels}
        self.names = [f"{level}.{next(ranks[level])}" for level in self.levels]
        places = as_complex(self.places(shapes))
        nodes: list[Node] = [
            Leaf(self.names[leaf], (leaf,), missing_cost=_MISSING_COST) for leaf in range(leaves)
        ]
        for part in range(leaves, count):
            arms = places[:, self.children[part]] - places[:, [part]]
            name, sides = self.names[part], _postures(arms[:real])
            if sides is None or part == count - 1:
                nodes.append(self._and(name, part, arms))
            else:
                nodes += [
                    self._and(name + tag, part, arms[:real][sides == (tag == "a")]) for tag in "ab"
                ]
                nodes.append(Or(name, (name + "a", name + "b")))
        self.hierarchy = Hierarchy(nodes)
        self.nodes = [self.hierarchy.names.index(name) for name in self.names]

    def places(self, leaves: Floats) -> Floats:
        """Return the (..., parts, 2) positions that follow from (..., leaves, 2)."""
        places = list(np.moveaxis(leaves, -2, 0))
        for children in self.children[self.leaves :]:
            places.append(np.mean([places[child] for child in children], 0))
        return np.stack(places, -2)

    def _and(self, name: str, part: int, arms: Complexes) -> And:
        mean = arms.mean(0) + 1e-3 * np.arange(arms.shape[1])  # the engine needs them apart
        turns = arms @ mean.conj() / np.vdot(mean, mean)
        turns = np.where(np.abs(turns) > 0.1, turns, 0.1)
        bends = (arms / turns[:, None] - mean) / np.abs(mean[:, None] - mean).max()
        # A part's angle and scale are charged once for each child.
        spreads = np.sqrt(
            [
                np.median(np.abs(bends) ** 2) * 3,
                np.mean(np.angle(turns) ** 2) * len(mean),
                np.mean(np.log(np.abs(turns)) ** 2) * len(mean),
            ]
        )
        links = tuple(
            Link(self.names[child], Pose(arm.real, arm.imag))
            for child, arm in zip(self.children[part], mean.tolist(), strict=True)
        )
        spread = Spread(*np.hypot(spreads, _LEAST_SPREAD).tolist())
        return And(name, links, data=(part,), spread=spread, max_missing=1)


def _postures(arms: Complexes) -> Flags | None:
    """Return which of two arrangements each example has, or None if one serves."""
    if len(arms) < plenty.TO_SHOW_POSTURES:
        return None
    centred = np.column_stack([arms.real, arms.imag])
    centred -= centred.mean(0)
    along = centred @ np.linalg.svd(centred, full_matrices=False)[2][0]
    order, best, sides = np.sort(along), math.inf, None
    for split in order[plenty.OF_ONE_POSTURE - 1 : -plenty.OF_ONE_POSTURE]:
        side = along > split
        if min(side.sum(), (~side).sum()) >= plenty.OF_ONE_POSTURE:
            left = sum(centred[half].var(0).sum() * half.sum() for half in (side, ~side))
            best, sides = min((best, sides), (left, side), key=lambda pair: pair[0])
    if sides is None or best >= _WORTH_A_BRANCH * np.square(centred).sum():
        return None
    # The commoner comes first, since a missing OR is placed as its first branch.
    return np.asarray(sides if 2 * sides.sum() >= len(sides) else ~sides)

"""The model: a hierarchy of parts, and the meaning of each of its weights.

Every node has a state of position, orientation and scale. The energy of a parse is `weights ·
features`, and lower is better. The features of a node that was found are, in order:

- a constant 1;
- for each of its `data` maps, minus the map's value at the node's position;

and then for a leaf:

- 1 if it is missing (its other features are then 0);

or for an AND node, each a squared deviation over twice the variance in its `spread`:

- how its position, angle and scale differ from what its `pose_maps` say, if it has them;
- for each child, how the child's angle and scale differ from its link's (the vertical terms);
- for each triplet of children, how the triangle's shape (two numbers) and the children's angles to
  its base differ from the links' (the horizontal terms). No similarity transform changes these.

An AND node's own state is the similarity that best carries its links onto the children found.
"""

import cmath
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError

LEAF, AND, OR = 0, 1, 2
MAX_CHILDREN = 6


class Pose(NamedTuple):
    """A position in cells of the maps, an angle in radians (clockwise), and the log of a length."""

    x: float
    y: float
    angle: float = 0.0
    log_scale: float = 0.0


class PoseMaps(NamedTuple):
    """The maps that estimate a node's pose at each cell. -1 stands for a map of zeros."""

    dx: int = -1
    dy: int = -1
    angle: int = -1
    log_scale: int = -1


class Spread(NamedTuple):
    """Standard deviations: of positions over the part's size, of angles, and of log scales."""

    shape: float = 0.12
    angle: float = 0.3
    log_scale: float = 0.25


class Link(NamedTuple):
    """A child, and its pose when the parent is at the origin, upright and of scale 1."""

    child: str
    pose: Pose


@dataclass(frozen=True, slots=True)
class Leaf:
    """A point that is proposed at any cell, in the pose that its `pose_maps` give there."""

    name: str
    data: tuple[int, ...] = ()
    pose_maps: PoseMaps = PoseMaps()  # noqa: RUF009
    missing_cost: float = 3.0


@dataclass(frozen=True, slots=True)
class And:
    """A part made of all its children, of which `max_missing` may be placed without being seen."""

    name: str
    links: tuple[Link, ...]
    data: tuple[int, ...] = ()
    pose_maps: PoseMaps | None = None
    spread: Spread = Spread()  # noqa: RUF009
    max_missing: int = 0


@dataclass(frozen=True, slots=True)
class Or:
    """A part that is any one of its branches. When missing, it is placed as the first."""

    name: str
    branches: tuple[str, ...]


Node = Leaf | And | Or


class Tables(NamedTuple):
    """A hierarchy as flat arrays for the kernels. Rows are nodes; -1 pads the short ones."""

    kinds: Integers
    children: Integers
    links: Floats
    data: Integers
    pose_maps: Integers
    precisions: Floats
    max_missing: Integers
    triplets: Integers
    offsets: Integers
    """Node i's weights are `offsets[i]` to `offsets[i + 1]`."""


class Hierarchy:
    """Nodes listed with children before their parents, and so the root last.

    Branches of an OR may share parts. Children of one AND may not.

    Attributes:
        names: Each node's name, by index.
        leaves: The indices of the leaves.
        weight_names: A name for each weight, such as "left end: vertical".
        default_weights: The paper's default HDT: 1 for each data and shape term.
        lowest_weights: 0 for the shape terms, which must not reward distortion.
        channels: How many maps the search needs.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self.nodes = tuple(nodes)
        self.names = tuple(node.name for node in nodes)
        _check(self.nodes)
        self.leaves = [index for index, node in enumerate(nodes) if isinstance(node, Leaf)]
        terms = [_terms(node) for node in nodes]
        self.weight_names = [
            f"{node.name}: {term}"
            for node, own in zip(nodes, terms, strict=True)
            for term, _ in own
        ]
        flat = list(itertools.chain(*terms))
        self.default_weights = np.array([weight for _, weight in flat])
        shape_terms = ("agreement", "vertical", "triplet")
        self.lowest_weights = np.array(
            [0.0 if term in shape_terms else -np.inf for term, _ in flat]
        )
        self.tables = self._tabulate(np.cumsum([0, *map(len, terms)]))
        self.channels = 1 + int(max(self.tables.data.max(), self.tables.pose_maps.max()))

    def weight_index(self, node: str, term: str) -> int:
        """Return where a node's first weight for a term, such as "bias" or "missing", lies."""
        return self.weight_names.index(f"{node}: {term}")

    def _tabulate(self, offsets: Integers) -> Tables:
        count = len(self.nodes)
        triplets = [_triplets(node) if isinstance(node, And) else [] for node in self.nodes]
        data = [() if isinstance(node, Or) else node.data for node in self.nodes]
        tables = Tables(
            kinds=np.array([{Leaf: LEAF, And: AND, Or: OR}[type(node)] for node in self.nodes]),
            children=np.full((count, max(len(_children(node)) for node in self.nodes) + 1), -1),
            links=np.zeros((count, MAX_CHILDREN, 4)),
            data=np.full((count, max(map(len, data)) + 1), -1),
            pose_maps=np.full((count, 4), -1),
            precisions=np.zeros((count, 3)),
            max_missing=np.zeros(count, np.int64),
            triplets=np.full((count, max(map(len, triplets)) + 1, 3), -1),
            offsets=offsets,
        )
        for row, node in enumerate(self.nodes):
            children = [self.names.index(name) for name in _children(node)]
            tables.children[row, : len(children)] = children
            tables.data[row, : len(data[row])] = data[row]
            if not isinstance(node, Or):
                tables.pose_maps[row] = node.pose_maps or PoseMaps()
            if isinstance(node, And):
                tables.links[row, : len(children)] = [link.pose for link in node.links]
                tables.precisions[row] = 0.5 / np.square(node.spread)
                tables.max_missing[row] = node.max_missing
                tables.triplets[row, : len(triplets[row])] = np.reshape(triplets[row], (-1, 3))
        return tables


def _children(node: Node) -> tuple[str, ...]:
    if isinstance(node, And):
        return tuple(link.child for link in node.links)
    return node.branches if isinstance(node, Or) else ()


def _terms(node: Node) -> list[tuple[str, float]]:
    """Return the name and default weight of each of a node's features."""
    if isinstance(node, Or):
        return []
    terms = [("bias", 0.0)] + [(f"map {channel}", 1.0) for channel in node.data]
    if isinstance(node, Leaf):
        return [*terms, ("missing", node.missing_cost)]
    terms += [("agreement", 1.0)] * 3
    return (
        terms
        + [("vertical", 1.0)] * 2 * len(node.links)
        + [("triplet", 1.0)] * 3 * len(_triplets(node))
    )


def _triplets(node: And) -> list[tuple[int, ...]]:
    """Return each three children, ordered so that the first two span the longest side."""
    places = [complex(link.pose.x, link.pose.y) for link in node.links]
    return [
        max(
            itertools.permutations(three),
            key=lambda order: abs(places[order[0]] - places[order[1]]),
        )
        for three in itertools.combinations(range(len(places)), 3)
    ]


def _check(nodes: Sequence[Node]) -> None:
    if not nodes:
        raise ParameterError("expected a hierarchy of at least one node")
    leaves_under: dict[str, set[str]] = {}
    for node in nodes:
        children = _children(node)
        if node.name in leaves_under:
            raise ParameterError(f"expected different names, got {node.name!r} twice")
        if unknown := [name for name in children if name not in leaves_under]:
            raise ParameterError(f"expected {unknown[0]!r} to be listed before {node.name!r}")
        if not isinstance(node, Leaf) and not 2 <= len(children) <= MAX_CHILDREN:
            raise ParameterError(
                f"expected {node.name!r} to have 2 to {MAX_CHILDREN} children, got {len(children)}"
            )
        below = [leaves_under[name] for name in children] or [{node.name}]
        leaves_under[node.name] = set().union(*below)
        if isinstance(node, And):
            places = {complex(link.pose.x, link.pose.y) for link in node.links}
            if len(places) < len(children) or not all(map(cmath.isfinite, places)):
                raise ParameterError(f"expected the children of {node.name!r} at different places")
            if len(leaves_under[node.name]) < sum(map(len, below)):
                raise ParameterError(f"expected the children of {node.name!r} to share no leaf")
            if not 0 <= node.max_missing < len(children) or min(node.spread) <= 0:
                raise ParameterError(
                    f"expected {node.name!r} to need at least one child, and a spread above 0"
                )

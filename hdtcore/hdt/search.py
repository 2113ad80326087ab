"""Compositional inference: propose leaves, then compose, prune and suppress, level by level."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.errors import ParameterError
from hdtcore.hdt import kernels
from hdtcore.hdt.hierarchy import Hierarchy


@dataclass(frozen=True, slots=True, kw_only=True)
class Pruning:
    """What the search gives up for speed. Tighter values are quicker and miss more.

    Attributes:
        thresholds: By node name, the energy above which a proposal is dropped.
        window: A proposal is suppressed by a better one within this distance (cells), angle
            (radians) and log scale. A distance of 0 turns suppression off.
        cap: The most proposals kept for a node, however cluttered the picture.
        reach: How far a child may lie from where a sibling expects it, over their distance apart.
        branching: The most proposals of each child that are tried with one of a sibling.
        share_leaves: Whether two of the objects returned may use the same leaf.
    """

    thresholds: Mapping[str, float] = field(default_factory=dict)
    window: tuple[float, float, float] = (1.25, math.pi / 6, 0.2)
    cap: int = 64
    reach: float = 0.6
    branching: int = 4
    share_leaves: bool = False

    @classmethod
    def off(cls, cap: int = 100_000) -> "Pruning":
        """Return settings under which the search is exact, for tiny problems."""
        return cls(window=(0, 0, 0), cap=cap, reach=math.inf, branching=cap, share_leaves=True)


@dataclass(frozen=True, slots=True)
class Guide:
    """For learning: `cost` is added for each leaf found over `radius` from its one of `points`."""

    points: Floats
    radius: float
    cost: float


@dataclass(frozen=True, slots=True)
class Parse:
    """One object: the state of every node.

    Attributes:
        states: (nodes, 4) of x, y, angle and log scale; NaN on the branches not taken.
        found: For each node, whether it was seen. One with a state that was not seen was placed
            by its parent.
        features: The joint features.
        energy: `weights · features`, plus the guide's costs.
    """

    states: Floats
    found: Flags
    features: Floats
    energy: float


def search(
    hierarchy: Hierarchy,
    weights: Floats,
    maps: Floats,
    pruning: Pruning,
    *,
    count: int = 1,
    guide: Guide | None = None,
) -> list[Parse]:
    """Return up to `count` objects, lowest energy first.

    Args:
        hierarchy: The model's structure.
        weights: One for each of `hierarchy.weight_names`.
        maps: (channels, rows, columns) of log-likelihood ratios and pose estimates.
        pruning: The approximations to make.
        count: The most objects to return.
        guide: Costs that draw the leaves towards given points, or push them away.
    """
    maps, chart = _fill(hierarchy, weights, maps, pruning, guide, len(hierarchy.names))
    if count < 1:
        raise ParameterError(f"expected a count of 1 or more, got {count}")
    parses: list[Parse] = []
    taken: set[tuple[int, int]] = set()
    for rank in range(chart.counts[-1]):
        states, chosen, features = kernels.top_down(hierarchy.tables, maps, chart, rank)
        picks = chosen.tolist()
        used = {(leaf, picks[leaf]) for leaf in hierarchy.leaves if picks[leaf] >= 0}
        if pruning.share_leaves or taken.isdisjoint(used):
            taken |= used
            parses.append(Parse(states, chosen >= 0, features, float(chart.energies[-1, rank])))
            if len(parses) == count:
                break
    return parses


def proposals(
    hierarchy: Hierarchy, weights: Floats, maps: Floats, pruning: Pruning, *, nodes: int
) -> list[tuple[Floats, Floats]]:
    """Run the search through its first nodes, and return the states and energies of each."""
    _, chart = _fill(hierarchy, weights, maps, pruning, None, nodes)
    return [
        (chart.states[i, :kept], chart.energies[i, :kept]) for i, kept in enumerate(chart.counts)
    ]


def _fill(
    hierarchy: Hierarchy,
    weights: Floats,
    maps: Floats,
    pruning: Pruning,
    guide: Guide | None,
    nodes: int,
) -> tuple[Floats, kernels.Chart]:
    if weights.shape != hierarchy.default_weights.shape:
        raise ParameterError(f"expected {len(hierarchy.weight_names)} weights, got {weights.shape}")
    if maps.ndim != 3 or len(maps) < hierarchy.channels or not maps.size:
        raise ParameterError(
            f"expected maps of shape ({hierarchy.channels}, rows, columns), got {maps.shape}"
        )
    if not math.isfinite(np.vdot(maps, maps)):
        raise ParameterError("expected finite maps, got NaN or infinity")
    if min(pruning.cap, pruning.branching) < 1:
        raise ParameterError("expected a cap and branching of 1 or more")
    if unknown := pruning.thresholds.keys() - hierarchy.names:
        raise ParameterError(f"expected thresholds for nodes, got one for {min(unknown)!r}")

    guided = np.zeros((len(hierarchy.names), 4))
    if guide is not None:
        guided[hierarchy.leaves, :2], guided[:, 2:] = guide.points, (guide.radius, guide.cost)
    limits = kernels.Limits(
        np.array([pruning.thresholds.get(name, math.inf) for name in hierarchy.names], np.float64),
        np.array(pruning.window, np.float64),
        int(pruning.cap),
        float(pruning.reach),
        int(pruning.branching),
    )
    weights = np.ascontiguousarray(weights, np.float64)
    maps = np.ascontiguousarray(maps, np.float32)
    tables = hierarchy.tables
    if nodes < len(tables.kinds):
        tables = tables._replace(kinds=tables.kinds[:nodes])
    return maps, kernels.bottom_up(tables, weights, maps, limits, guided)

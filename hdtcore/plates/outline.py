"""The plate's HDT, and the outline that it finds in a window."""

import math
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.hdt import (
    And,
    Hierarchy,
    Leaf,
    Link,
    Or,
    Parse,
    Pose,
    PoseMaps,
    Pruning,
    Spread,
    search,
)
from hdtcore.plates import channels
from hdtcore.plates.channels import LEAVES, OFFSETS, PART_STRIDE, PLATE, TWO_ROWS

ASPECTS = {"long": 4.0, "short": 2.1, "two rows": 1.4}
"""Width over height of each branch. Triplets absorb no change of aspect, so branches must."""


def _upright(name: str, *leaves: str) -> And:
    """Return a vertical line of leaves. Its scale, like theirs, is the plate's height."""
    heights = np.linspace(-0.5, 0.5, len(leaves)).tolist()
    links = tuple(Link(leaf, Pose(0, y)) for leaf, y in zip(leaves, heights, strict=True))
    return And(name, links, spread=Spread(0.1, 0.15, 0.15), max_missing=1)


def _layout(name: str, aspect: float) -> And:
    """Return a whole plate. Its scale is the plate's width."""
    places = {"left end": -0.5, "middle": 0.0, "right end": 0.5}
    return And(
        name,
        tuple(Link(part, Pose(x, 0, 0, -math.log(aspect))) for part, x in places.items()),
        data=(PLATE, TWO_ROWS),
        pose_maps=PoseMaps(
            OFFSETS + 2 * PLATE, OFFSETS + 2 * PLATE + 1, channels.ROLL, channels.LOG_WIDTH
        ),
        spread=Spread(0.04, 0.4, 0.4),
        max_missing=2,
    )


PLATE_HDT = Hierarchy(
    [
        *(
            Leaf(
                name,
                data=(index,),
                pose_maps=PoseMaps(
                    OFFSETS + 2 * index, OFFSETS + 2 * index + 1, channels.LEAN, channels.LOG_HEIGHT
                ),
                missing_cost=4.0,
            )
            for index, name in enumerate(LEAVES)
        ),
        _upright("left end", "top left", "left", "bottom left"),
        _upright("middle", "top", "bottom"),
        _upright("right end", "top right", "right", "bottom right"),
        *(_layout(name, aspect) for name, aspect in ASPECTS.items()),
        Or("plate", tuple(ASPECTS)),
    ]
)
PRUNING = Pruning(
    thresholds=dict.fromkeys(LEAVES, 4.0), window=(0.6, 0.15, 0.1), cap=4, reach=0.9, branching=3
)
TWO_ROW_BRANCH = PLATE_HDT.names.index("two rows")


def default_weights() -> Floats:
    """Return the weights that learning starts from."""
    weights = PLATE_HDT.default_weights.copy()
    for name in ASPECTS:
        weights[PLATE_HDT.weight_index(name, f"map {TWO_ROWS}")] = (
            1 if name == "two rows" else -1e-3
        )
        weights[PLATE_HDT.weight_index(name, "bias")] = -16.0
        # The root's own estimate of its roll and width is far tighter than its children's spread.
        agreement = PLATE_HDT.weight_index(name, "agreement")
        weights[agreement + 1 : agreement + 3] = 30.0
    return weights


@dataclass(frozen=True, slots=True)
class Outline:
    """A plate in a window, before it is read.

    Attributes:
        corners: (4, 2), clockwise from top left, in the window's pixels.
        rows: 1 or 2.
        score: Minus the parse's energy.
        root: The log-odds of a plate at the parse's centre.
        two_rows: The log-odds of two rows there.
        missing: How many of the eight leaves were placed without being seen.
    """

    corners: Floats
    rows: int
    score: float
    root: float
    two_rows: float
    missing: int


class Outliner:
    """Composes a plate from the maps of a window."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._root_terms = [PLATE_HDT.weight_index(name, f"map {PLATE}") for name in ASPECTS]

    def __call__(self, maps: Floats) -> Outline | None:
        """Return the best outline, or None if no parts compose."""
        parses = search(PLATE_HDT, self._weights, maps, PRUNING)
        return self._outline(parses[0]) if parses else None

    def _outline(self, parse: Parse) -> Outline:
        features = parse.features.tolist()
        return Outline(
            corners=parse.states[:4, :2] * PART_STRIDE + CELL_ORIGIN,
            rows=1 + int(parse.found[TWO_ROW_BRANCH]),
            score=-parse.energy,
            root=-sum(features[term] for term in self._root_terms),
            two_rows=-sum(features[term + 1] for term in self._root_terms),
            missing=len(LEAVES) - int(parse.found[: len(LEAVES)].sum()),
        )

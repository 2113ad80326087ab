"""Whether a find is a whole plate, or what the frame's edge or something in front has left of one.

The outline often takes the edge of what hides a plate for the plate's own end, and the rest then
reads clearly. No one sign gives that away, so logistic models weigh several: one for a hidden
end, and one for a hidden row, which leaves what looks like a short plate of one row.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.features.warping import cut
from hdtcore.geometry import box_corners, homography, side_lengths, transform
from hdtcore.plates.channels import LEAVES, PART_STRIDE, leaf_points
from hdtcore.plates.edges import WARIEST, is_at_edge
from hdtcore.plates.finds import Find
from hdtcore.plates.formats import Format
from hdtcore.plates.strips import COLUMNS, UNIT_SQUARE


class Signs(NamedTuple):
    """The inputs of the two logistic models."""

    constant: float
    root: float
    text_odds: float
    smallness: float
    weaker_end: float
    """The mean log-odds of the three leaves at that end."""
    stronger_end: float
    weaker_edge: float
    """Likewise, of the top and the bottom."""
    stronger_edge: float
    unlike_end: float
    """How much less like a plate the reader finds one end than the whole."""
    end_doubt: float
    """The log of the reader's doubt near an end, which half a character raises."""
    shortness: float
    under_five: float
    pitch: float
    """The log of the plate's width for each character, over its height."""
    one_row_aspect: float
    two_row_aspect: float
    crossing_edge: float
    """How much stronger an upright edge is above and below one end than the other."""
    broken_lines: float
    """How much weaker the vehicle's level lines are beside one end than the other."""


# Printed by `benchmarks/wholeness.py --fit`. A positive weighted sum of signs means hidden.
HIDDEN_END = Signs(
    constant=0.32, root=-1.11, text_odds=-0.41, smallness=3.33, weaker_end=-1.47, stronger_end=2.27,
    weaker_edge=-0.32, stronger_edge=0.85, unlike_end=0.18, end_doubt=0.25, shortness=1.1,
    under_five=1.3, pitch=1.16, one_row_aspect=-4.4, two_row_aspect=-5.07, crossing_edge=2.75,
    broken_lines=1.89,
)  # fmt: skip
HIDDEN_ROW = Signs(
    constant=-0.67, root=-0.88, text_odds=-0.49, smallness=1.9, weaker_end=0.54, stronger_end=-0.34,
    weaker_edge=-1.61, stronger_edge=1.65, unlike_end=0.07, end_doubt=0.16, shortness=1.89,
    under_five=3.65, pitch=-1.94, one_row_aspect=-3.79, two_row_aspect=0.0, crossing_edge=1.59,
    broken_lines=0.75,
)  # fmt: skip

_SIDES = [
    [index for index, name in enumerate(LEAVES) if side in name]
    for side in ("left", "right", "top", "bottom")
]
_ENDS = np.arange(COLUMNS).reshape(-1, 4)[[0, -1]]
_DOUBT_AT_EDGE = 4.0  # nats: a plate near the frame's edge must be this much more plainly whole
_LONGEST_ROW = 5  # characters, on most plates of two rows
# The plate takes columns 12 to 60 and rows 12 to 24 of its surroundings.
_SURROUNDINGS, _WIDTH, _HEIGHT = box_corners((-0.25, -1, 1.5, 3)), 72, 36
_LEEWAY = np.ones((1, 5), np.uint8)  # for an edge that leans or curves


def side_odds(maps: Floats, corners: Floats) -> tuple[float, ...]:
    """Return the log-odds of an outline's left, right, top and bottom, from its window's maps."""
    cells = (leaf_points(corners) - CELL_ORIGIN) / PART_STRIDE
    odds = _peaks_near(maps, cells.astype(np.float64)).tolist()
    return tuple(sum([odds[leaf] for leaf in side]) / len(side) for side in _SIDES)


def is_whole(image: Image, find: Find, formats: tuple[Format, ...] = ()) -> bool:
    """Say whether all of a find's plate seems to be in view in its grey frame."""
    # A cleanly hidden row may leave no sign but a text too short for this camera's plates.
    length = len(find.read.candidates[0].text)
    too_short = length <= _LONGEST_ROW and length < min(
        (each.shortest for each in formats), default=0
    )
    if too_short or is_plainly_cut(image, find):
        return False
    signs = signs_of(image, find)
    ends_seen = np.dot(HIDDEN_END, signs) < -_DOUBT_AT_EDGE * find.cues.at_edge
    return bool(ends_seen and (find.rows > 1 or np.dot(HIDDEN_ROW, signs) < 0))


def is_plainly_cut(image: Image, find: Find) -> bool:
    """Say whether the outline is at the frame's edge, or lacks leaves."""
    x, y, width, height = find.box
    at_edge = is_at_edge(find.box, (image.shape[1], image.shape[0]), within=WARIEST)
    # That spares a plate that fills the frame, which may yet run out of it.
    touches = min(x, y, image.shape[1] - x - width, image.shape[0] - y - height) < 1
    return bool(touches or at_edge or find.cues.missing_leaves)


def signs_of(image: Image, find: Find) -> Signs:
    """Describe the sides of a find in its grey frame."""
    look = find.read.looks[0]
    likenesses, sure = look.likenesses.reshape(-1, COLUMNS), look.sums.marginals()[1].max(axis=1)
    ends = likenesses[:, _ENDS]
    end_likeness = min(ends.sum(axis=(0, 2)).tolist()) / ends[:, 0].size
    width, height = side_lengths(find.corners)
    aspect, length = math.log(width / height), len(find.read.candidates[0].text)
    return Signs(
        1.0,
        find.cues.root,
        find.cues.text_odds,
        find.cues.smallness,
        min(find.sides[:2]),
        max(find.sides[:2]),
        min(find.sides[2:]),
        max(find.sides[2:]),
        look.likeness - end_likeness,
        math.log(1.001 - sure.reshape(-1, COLUMNS)[:, _ENDS].min()),
        min(max(0, 7 - length), 2),
        length < 5,
        (aspect - math.log(length) + 0.7) * (find.rows == 1),
        (aspect - 1) * (find.rows == 1),
        (aspect - 0.3) * (find.rows == 2),
        *_asymmetries(image, find.corners),
    )


def warm_up_signs(maps: Floats, image: Image) -> None:
    """Run this module's kernels once, on any window's maps and any picture."""
    side_odds(maps, UNIT_SQUARE)
    _asymmetries(image, UNIT_SQUARE)


def _asymmetries(image: Image, corners: Floats) -> tuple[float, float]:
    """Return `crossing_edge` and `broken_lines`. Round its plate, a vehicle is symmetric."""
    around = transform(homography(UNIT_SQUARE, corners), _SURROUNDINGS)
    patch = cut(image, around, _WIDTH, _HEIGHT)
    upright = cv2.dilate(cv2.absdiff(patch[:, 2:], patch[:, :-2]), _LEEWAY)
    crossing = (_crossing_edge(upright, 7) + 3) / (_crossing_edge(upright, 51) + 3)
    lines = (_level_lines(patch, 2) + 1) / (_level_lines(patch, 62) + 1)
    return abs(math.log(crossing)), abs(math.log(lines))


@kernel()
def _peaks_near(maps: Floats, cells: Floats) -> Floats:
    """Return the highest value of each map in the nine cells round its own x and y."""
    peaks = np.full(len(cells), -np.inf)
    for index in range(len(cells)):
        x = min(max(round(cells[index, 0]), 1), maps.shape[2] - 2)
        y = min(max(round(cells[index, 1]), 1), maps.shape[1] - 2)
        for cell in range(9):
            peaks[index] = max(peaks[index], maps[index, y - 1 + cell // 3, x - 1 + cell % 3])
    return peaks


@kernel()
def _crossing_edge(upright: Image, left: int) -> float:
    """Return the strongest edge that is both above and below the plate, in 12 columns."""
    strongest = 0.0
    for column in range(left, left + 12):
        above, below = _median(upright[3:10, column]), _median(upright[26:33, column])
        strongest = max(strongest, math.sqrt(above * below))
    return strongest


@kernel()
def _median(values: Image) -> float:
    """Do what `np.median` does for an odd few, which takes seconds to compile."""
    median = 0.0
    for value in values:
        lower = 0
        for other in values:
            lower += other < value
        if lower <= len(values) // 2:
            median = max(median, float(value))
    return median


@kernel()
def _level_lines(patch: Image, left: int) -> float:
    """Return the mean change from row to row, in 8 columns beside the plate."""
    total = 0.0
    for row in range(4, 31):
        change = 0.0
        for column in range(left, left + 8):
            change += float(patch[row + 1, column]) - float(patch[row, column])
        total += abs(change)
    return total / (8 * 27)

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
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.features.warping import cut
from hdtcore.geometry import box_corners, homography, side_lengths, transform
from hdtcore.plates.channels import LEAVES, PART_STRIDE, leaf_points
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
    constant=-0.67, root=-0.99, text_odds=-0.31, smallness=2.44, weaker_end=-1.42,
    stronger_end=2.82, weaker_edge=-0.9, stronger_edge=-0.21, unlike_end=0.22, end_doubt=0.28,
    shortness=1.2, under_five=1.11, pitch=1.24, one_row_aspect=-3.56, two_row_aspect=-4.7,
    crossing_edge=2.83, broken_lines=2.01,
)  # fmt: skip
HIDDEN_ROW = Signs(
    constant=-1.08, root=-0.89, text_odds=-0.36, smallness=1.85, weaker_end=-0.24,
    stronger_end=0.44, weaker_edge=-1.48, stronger_edge=1.05, unlike_end=0.07, end_doubt=0.3,
    shortness=1.84, under_five=3.73, pitch=-1.91, one_row_aspect=-3.43, two_row_aspect=0.0,
    crossing_edge=1.53, broken_lines=0.4,
)  # fmt: skip

_SIDES = [
    [index for index, name in enumerate(LEAVES) if side in name]
    for side in ("left", "right", "top", "bottom")
]
_END_COLUMNS = 4
_LONGEST_ROW = 5  # characters, on most plates of two rows
# The plate takes columns 12 to 60 and rows 12 to 24 of its surroundings.
_SURROUNDINGS, _WIDTH, _HEIGHT = box_corners((-0.25, -1, 1.5, 3)), 72, 36
_LEEWAY = np.ones((1, 5), np.uint8)  # for an edge that leans or curves


def side_odds(maps: Floats, corners: Floats) -> tuple[float, ...]:
    """Return the log-odds of an outline's left, right, top and bottom, from its window's maps."""
    cells = np.rint((leaf_points(corners) - CELL_ORIGIN) / PART_STRIDE).astype(int)
    places = np.clip(cells, 1, (maps.shape[2] - 2, maps.shape[1] - 2)).tolist()
    odds = [maps[leaf, y - 1 : y + 2, x - 1 : x + 2].max() for leaf, (x, y) in enumerate(places)]
    return tuple(float(sum(odds[leaf] for leaf in side)) / len(side) for side in _SIDES)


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
    return bool(np.dot(HIDDEN_END, signs) < 0 and (find.rows > 1 or np.dot(HIDDEN_ROW, signs) < 0))


def is_plainly_cut(image: Image, find: Find) -> bool:
    """Say whether the outline is at the frame's edge, or lacks leaves."""
    x, y, width, height = find.box
    # `at_edge` spares a plate that fills the frame, which may yet run out of it.
    touches = min(x, y, image.shape[1] - x - width, image.shape[0] - y - height) < 1
    return bool(touches or find.cues.at_edge or find.cues.missing_leaves)


def signs_of(image: Image, find: Find) -> Signs:
    """Describe the sides of a find in its grey frame."""
    look = find.read.looks[0]
    likeness = look.likenesses.reshape(-1, COLUMNS).mean(axis=0)
    end_likeness = min(likeness[:_END_COLUMNS].mean(), likeness[-_END_COLUMNS:].mean())
    sure = look.marginals.max(axis=1).reshape(-1, COLUMNS)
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
        float(likeness.mean() - end_likeness),
        math.log(1.001 - min(sure[:, :_END_COLUMNS].min(), sure[:, -_END_COLUMNS:].min())),
        min(max(0, 7 - length), 2),
        length < 5,
        (aspect - math.log(length) + 0.7) * (find.rows == 1),
        (aspect - 1) * (find.rows == 1),
        (aspect - 0.3) * (find.rows == 2),
        *_asymmetries(image, find.corners),
    )


def _asymmetries(image: Image, corners: Floats) -> tuple[float, float]:
    """Return `crossing_edge` and `broken_lines`. Round its plate, a vehicle is symmetric."""
    around = transform(homography(UNIT_SQUARE, corners), _SURROUNDINGS)
    patch = cut(image, around, _WIDTH, _HEIGHT)
    upright = cv2.dilate(cv2.absdiff(patch[:, 2:], patch[:, :-2]), _LEEWAY)
    above, below = (np.sort(rows, axis=0)[3] for rows in (upright[3:10], upright[26:33]))  # medians
    crossing = np.sqrt(above * below.astype(float))
    left, right = (
        np.abs(np.diff(side.mean(axis=1))).mean()
        for side in (patch[4:32, 2:10], patch[4:32, 62:70])
    )
    return (
        abs(math.log((crossing[7:19].max() + 3) / (crossing[51:63].max() + 3))),
        abs(math.log((left + 1) / (right + 1))),
    )

"""Where training points the reader, with a parser's errors, and what each column then shows."""

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.geometry import (
    bounding_box,
    box_corners,
    grow,
    homography,
    transform,
)
from hdtcore.learning.chance import Rng, between
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.rendering.designs import RenderedPlate
from hdtcore.plates.strips import (
    COLUMNS,
    STRIP_HEIGHT,
    STRIP_WIDTH,
    UNIT_SQUARE,
    row_corners,
)
from hdtcore.plates.tiling import GAP, UNLABELLED

_OUTWARDS = 2 * UNIT_SQUARE - 1
_EDGE_MIDDLES = np.array([(0, 0.5), (1, 0.5), (0.5, 0), (0.5, 1)])


def aim_at(rng: Rng, plate: RenderedPlate) -> Floats:
    """Return the corners that the reader is given: near the plate's, its text's, or its box's."""
    kind, corners = rng.random(), plate.corners
    if kind < 0.12 and len(plate.rows) == 1:
        x, y, width, height = bounding_box(
            np.concatenate([box_corners(box) for _, box in plate.rows[0]])
        )
        margin = max(between(rng, 0.02, 0.09) * width, (2.2 * height - width) / 2)
        corners = box_corners(grow((x, y, width, height), margin, between(rng, 0.1, 0.4) * height))
    elif kind < 0.27:
        tilt = rng.normal(0, (0.04, 0.2)) / len(plate.rows) ** 2
        slack = np.abs(tilt) * between(rng, 0.4, 1) + rng.random(2) * (0.1, 0.2) / len(plate.rows)
        loose = UNIT_SQUARE + _OUTWARDS[:, ::-1] * tilt + _OUTWARDS * slack
        corners = transform(homography(UNIT_SQUARE, corners), loose)
    return misplace(rng, corners, 1.1)


def misplace(rng: Rng, corners: Floats, amount: float) -> Floats:
    """Move corners as a parse's errors do: more often outwards than in, and slightly askew."""
    sides = rng.normal((0.008, 0.0), (0.016, 0.045), (2, 2)).clip((-0.03, -0.09), None)
    if rng.random() < 0.2:
        sides += rng.random((2, 2)) * (0.07, 0.14)
    moves = np.where(_OUTWARDS < 0, sides[0], sides[1]) * _OUTWARDS
    moves += _OUTWARDS[:, ::-1] * rng.normal(0, (0.011, 0.035))
    moves += rng.normal(0, (0.004, 0.015), (4, 2))
    if rng.random() < 0.1:  # the box around a tilted plate, as in a crop from another detector
        tilt = rng.normal(0, (0.025, 0.1))
        moves += _OUTWARDS[:, ::-1] * tilt + _OUTWARDS * np.abs(tilt) * 0.7
    return transform(homography(UNIT_SQUARE, corners), UNIT_SQUARE + amount * moves)


def column_labels(plate: RenderedPlate, corners: Floats) -> tuple[Integers, Floats]:
    """Return a rendering's labels and places.

    Only columns that are plainly a character or plainly a gap are labelled; the rest stay latent.
    """
    labels = np.full((len(plate.rows), COLUMNS), GAP)
    places = []
    centres = np.arange(COLUMNS) + 0.5
    strips = row_corners(corners, len(plate.rows))
    for row, characters, strip in zip(labels, plate.rows, strips, strict=True):
        boxes = np.array([box for _, box in characters])
        edges = boxes[:, None, :2] + boxes[:, None, 2:] * _EDGE_MIDDLES
        seen = transform(homography(strip, UNIT_SQUARE), edges.reshape(-1, 2)).reshape(-1, 4, 2)
        left, right, top, bottom = seen.transpose(1, 0, 2)
        middles, halves = (left + right)[:, 0] * COLUMNS / 2, (right - left)[:, 0] * COLUMNS / 2
        distances = np.abs(centres[:, None] - middles)
        row[(distances < np.maximum(halves, 1) + 0.6).any(1)] = UNLABELLED
        columns, owners = np.nonzero(distances < np.maximum(halves - 0.6, 0.5))
        row[columns] = [ALPHABET.index(characters[owner][0]) for owner in owners]
        lean, height = (bottom - top).T
        own = np.column_stack([(top + bottom)[:, 1] / 2, height, lean * STRIP_WIDTH / STRIP_HEIGHT])
        places.append(own[distances.argmin(1)])
    return labels.ravel(), np.concatenate(places)

"""Where people put each landmark, given where the filters do.

Labellers lean to one side, by more on some shapes than on others. The filters learn from mirror
images too, so they cannot learn that. A linear model on the view and the shape adds it afterwards.
"""

import math

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.compiling import kernel
from hdtcore.faces.markup import LANDMARKS, VIEWS

_VIEWS, _DEGREES_APART = len(VIEWS), 30.0

HABITS_SHAPE = (_VIEWS + 2 * LANDMARKS, LANDMARKS, 2)
"""Each of the `terms` moves each landmark, in units of the face's spread."""


@kernel()
def terms(points: Floats, turn: float) -> tuple[Floats, float]:
    """Return the model's inputs for an upright face turned by some degrees, and its spread."""
    values = np.zeros(HABITS_SHAPE[0])
    # Views are blended, so that no point jumps as the view changes.
    place = min(max(turn / _DEGREES_APART + _VIEWS // 2, 0), _VIEWS - 1)
    for view in range(_VIEWS):
        values[view] = max(0.0, 1 - abs(view - place))
    x, y, squares = points[:, 0].mean(), points[:, 1].mean(), 1e-9
    for point in range(LANDMARKS):
        squares += (points[point, 0] - x) ** 2 + (points[point, 1] - y) ** 2
    spread = math.sqrt(squares / LANDMARKS)
    for point in range(LANDMARKS):
        values[_VIEWS + 2 * point] = (points[point, 0] - x) / spread
        values[_VIEWS + 2 * point + 1] = (points[point, 1] - y) / spread
    return values, spread


@kernel(fastmath=True)
def as_labelled(points: Floats, turn: float, habits: Floats) -> Floats:
    """Return the filters' (68, 2) points of an upright face, moved as people would put them."""
    values, spread = terms(points, turn)
    moved = points.copy()
    flat, steps = moved.reshape(-1), habits.reshape(len(values), -1)
    for term, value in enumerate(values):
        for index in range(len(flat)):
            flat[index] += spread * value * steps[term, index]
    return moved

"""Smoothing that holds a still face still, and lets go as soon as it moves.

Like the One Euro filter (Casiez, Roussel and Vogel, 2012) it is an exponential mean whose rate
rises with movement. Movement here is the distance from the last output, not a filtered speed, which
would come a few frames late: too late for a blink.
"""

import numpy as np

from hdtcore.arrays import Floats

_RESTING_RATE, _MOVING_RATE = 3.0, 25.0
"""A second: when there is no difference, and added for each squared `noise` of difference."""

# The jaw, brows, nose, each eye and the mouth move apart from one another.
_STARTS = np.array([0, 17, 27, 36, 42, 48])
_LENGTHS = np.diff([*_STARTS, 68])
_POINT_NOISE = np.array([0.016, 0.012, 0.01, 0.009, 0.009, 0.01])  # of the face's size
_ROTATION_NOISE = 0.06  # about 2.5 degrees


def smooth_points(last: Floats, new: Floats, size: float, seconds: float) -> Floats:
    """Return (68, 2) landmarks moved from the last output towards those found `seconds` later."""
    step = new - last
    squares = np.add.reduceat((step * step).ravel(), 2 * _STARTS) / _LENGTHS
    shares = _share(squares / (_POINT_NOISE * size) ** 2, seconds)
    return last + shares.repeat(_LENGTHS)[:, None] * step


def smooth_rotation(last: Floats, new: Floats, seconds: float) -> Floats:
    """Do the same for a rotation matrix. The result is a rotation only to first order."""
    step = new - last
    return last + _share(np.vdot(step, step) / _ROTATION_NOISE**2, seconds) * step


def _share(squared_noises: Floats, seconds: float) -> Floats:
    return -np.expm1(-seconds * (_RESTING_RATE + _MOVING_RATE * squared_noises))

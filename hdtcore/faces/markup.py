"""The 68 points of the iBUG markup, and what is measured from them.

Right and left are the person's own, so the right eye is on the image's left.
"""

import cmath

import numpy as np

from hdtcore.arrays import Complexes, Floats
from hdtcore.geometry import as_complex

LANDMARKS = 68
JAW = slice(0, 17)
RIGHT_EYE, LEFT_EYE = slice(36, 42), slice(42, 48)
CHIN, NOSE_BRIDGE, NOSE_TIP = 8, 27, 30
OUTER_EYE_CORNERS = [36, 45]
MOUTH_CORNERS = [48, 54]

# fmt: off
MIRRORED = [
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1),
    45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40,
    *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
]
"""The point that each one becomes in a mirror."""
# fmt: on

VIEWS = (
    "right profile",
    "right half-profile",
    "right quarter",
    "frontal",
    "left quarter",
    "left half-profile",
    "left profile",
)
"""Named for the side of the image that the nose points to, in order of yaw."""
VIEW_LIMITS = (-75.0, -45.0, -15.0, 15.0, 45.0, 75.0)


def _axis_weights() -> Complexes:
    """Return complex weights on the points that sum to a vector along the line of the eyes.

    The line from eyes to mouth, turned a quarter, takes over as a profile shortens that one.
    """
    weights = np.zeros(LANDMARKS, complex)
    weights[RIGHT_EYE], weights[LEFT_EYE] = (-1 + 0.5j) / 6, (1 + 0.5j) / 6
    weights[MOUTH_CORNERS] = -0.3 - 0.5j, 0.3 - 0.5j
    return weights


_AXIS = _axis_weights()


def framing(points: Floats) -> tuple[float, float, float, float]:
    """Return x, y, side and angle of the smallest square round (68, 2) points, turned with them."""
    places = as_complex(points)
    angle = cmath.phase(complex(places @ _AXIS))
    turn = cmath.rect(1, angle)
    upright = places / turn
    xs, ys = upright.real.tolist(), upright.imag.tolist()
    left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
    centre = complex(left + right, top + bottom) / 2 * turn
    return centre.real, centre.imag, max(right - left, bottom - top), angle

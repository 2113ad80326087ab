"""A head's rotation as a matrix and as yaw, pitch and roll.

The camera's axes are x right, y down and z away. The head's are the same when it looks into the
camera, upright. The matrix takes the head's axes to the camera's. It is
Rx(-pitch) Ry(yaw) Rz(roll), the order of AFLW2000's labels.
"""

import math

import numpy as np

from hdtcore.arrays import Floats

_HALF = math.sqrt(0.5)  # the sine of half a right angle
_MIRRORED_SIGNS = np.outer((-1, 1, 1), (-1, 1, 1))


def from_angles(yaw: float, pitch: float, roll: float) -> Floats:
    """Return the matrix for a nose turned to the image's left, raised, and rolled clockwise."""
    (cy, sy), (cp, sp), (cr, sr) = map(_cos_sin, (yaw, -pitch, roll))
    return np.array(
        [
            [cy * cr, -cy * sr, sy],
            [cp * sr + sp * sy * cr, cp * cr - sp * sy * sr, -sp * cy],
            [sp * sr - cp * sy * cr, sp * cr + cp * sy * sr, cp * cy],
        ]
    )


def to_angles(rotation: Floats) -> tuple[float, float, float]:
    """Return yaw, pitch and roll in degrees. Past full profile it is yaw that exceeds 90."""
    (a, b, sine), (_, _, c), (_, _, d) = rotation.tolist()
    side = math.copysign(1, d + a)  # d and a are both cos(yaw) times a cosine
    yaw = math.atan2(sine, side * math.hypot(a, b))
    pitch, roll = math.atan2(side * c, side * d), math.atan2(-side * b, side * a)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def from_axes(across: Floats, backwards: Floats) -> Floats:
    """Return the rotation nearest to estimates of the head's x and z axes."""
    (a, b, c), (d, e, f) = _scaled(*across.tolist()), _scaled(*backwards.tolist())
    # The sum and the difference of two unit vectors are at right angles, and favour neither.
    (p, q, r), (s, t, u) = _scaled(a + d, b + e, c + f, _HALF), _scaled(a - d, b - e, c - f, _HALF)
    a, b, c, d, e, f = p + s, q + t, r + u, p - s, q - t, r - u
    return np.array([[a, e * c - f * b, d], [b, f * a - d * c, e], [c, d * b - e * a, f]])


def nearest(blend: Floats) -> Floats:
    """Return the rotation that a weighted sum of rotations stands for."""
    return from_axes(blend[:, 0], blend[:, 2])


def spun(rotation: Floats, radians: float) -> Floats:
    """Return a head's rotation after its picture is turned clockwise."""
    cos, sin = math.cos(radians), math.sin(radians)
    (a, b, c), (d, e, f), away = rotation.tolist()
    right = cos * a - sin * d, cos * b - sin * e, cos * c - sin * f
    return np.array([right, (sin * a + cos * d, sin * b + cos * e, sin * c + cos * f), away])


def mirrored(rotation: Floats) -> Floats:
    """Return a head's rotation after its picture is flipped from left to right."""
    return rotation * _MIRRORED_SIGNS


def turn_of(rotation: Floats) -> float:
    """Return how far a head is turned about its own neck, in degrees, whatever its roll."""
    return math.degrees(math.atan2(-rotation[2, 0], rotation[2, 2]))


def _cos_sin(degrees: float) -> tuple[float, float]:
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def _scaled(x: float, y: float, z: float, length: float = 1) -> tuple[float, float, float]:
    factor = length / (math.hypot(x, y, z) or 1.0)
    return x * factor, y * factor, z * factor

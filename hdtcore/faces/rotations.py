"""A head's rotation as a matrix and as yaw, pitch and roll.

The camera's axes are x right, y down and z away. The head's are the same when it looks into the
camera, upright. The matrix takes the head's axes to the camera's. It is
Rx(-pitch) Ry(yaw) Rz(roll), the order of AFLW2000's labels.
"""

import math

import numpy as np

from hdtcore.arrays import Floats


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
    x, z = _unit(across.tolist()), _unit(backwards.tolist())
    # The sum and the difference of two unit vectors are at right angles, and favour neither.
    between = _unit([a + b for a, b in zip(x, z, strict=True)])
    apart = _unit([a - b for a, b in zip(x, z, strict=True)])
    a, b, c = ((p + q) * 0.5**0.5 for p, q in zip(between, apart, strict=True))
    d, e, f = ((p - q) * 0.5**0.5 for p, q in zip(between, apart, strict=True))
    return np.array([[a, e * c - f * b, d], [b, f * a - d * c, e], [c, d * b - e * a, f]])


def spun(rotation: Floats, radians: float) -> Floats:
    """Return a head's rotation after its picture is turned clockwise."""
    return from_angles(0, 0, math.degrees(radians)) @ rotation


def mirrored(rotation: Floats) -> Floats:
    """Return a head's rotation after its picture is flipped from left to right."""
    flip = np.diag([-1.0, 1, 1])
    return flip @ rotation @ flip


def turn_of(rotation: Floats) -> float:
    """Return how far a head is turned about its own neck, in degrees, whatever its roll."""
    return math.degrees(math.atan2(-rotation[2, 0], rotation[2, 2]))


def _cos_sin(degrees: float) -> tuple[float, float]:
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [part / length for part in vector]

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
    return _about(0, -pitch) @ _about(1, yaw) @ _about(2, roll)


def to_angles(rotation: Floats) -> tuple[float, float, float]:
    """Return yaw, pitch and roll in degrees. Past full profile it is yaw that exceeds 90."""
    (a, b, sine), (_, _, c), (_, _, d) = rotation.tolist()
    side = math.copysign(1, d + a)  # d and a are both cos(yaw) times a cosine
    yaw = math.atan2(sine, side * math.hypot(a, b))
    pitch, roll = math.atan2(side * c, side * d), math.atan2(-side * b, side * a)
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def from_axes(across: Floats, backwards: Floats) -> Floats:
    """Return the rotation nearest to estimates of the head's x and z axes."""
    (a, b, c), (d, e, f) = across.tolist(), backwards.tolist()
    down = (e * c - f * b, f * a - d * c, d * b - e * a)
    left, _, right = np.linalg.svd(np.array([(a, b, c), down, (d, e, f)]).T)
    return np.asarray(left @ right)


def spun(rotation: Floats, radians: float) -> Floats:
    """Return a head's rotation after its picture is turned clockwise."""
    return _about(2, math.degrees(radians)) @ rotation


def mirrored(rotation: Floats) -> Floats:
    """Return a head's rotation after its picture is flipped from left to right."""
    flip = np.diag([-1.0, 1, 1])
    return flip @ rotation @ flip


def turn_of(rotation: Floats) -> float:
    """Return how far a head is turned about its own neck, in degrees, whatever its roll."""
    return math.degrees(math.atan2(-rotation[2, 0], rotation[2, 2]))


def _about(axis: int, degrees: float) -> Floats:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[first, first] = matrix[second, second] = cos
    matrix[first, second], matrix[second, first] = -sin, sin
    return matrix

"""Boxes and quadrilaterals, in pixels with (0, 0) at the centre of the top left pixel."""

import functools
import math
from collections.abc import Sequence

import cv2
import numpy as np

from hdtcore.arrays import Complexes, Flags, Floats

Point = tuple[float, float]
Box = tuple[float, float, float, float]
"""x, y, width, height."""
Corners = tuple[Point, Point, Point, Point]
"""Clockwise from top left."""


def box_corners(box: Sequence[float]) -> Floats:
    """Return the (4, 2) corners of a box, clockwise from top left."""
    x, y, width, height = box
    return np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], np.float32)


def image_corners(shape: Sequence[int]) -> Floats:
    """Return the outer corners of an array of this shape, clockwise from top left."""
    return box_corners((-0.5, -0.5, shape[1], shape[0]))


def bounding_box(points: Floats) -> Box:
    """Return the smallest box around (n, 2) points."""
    xs, ys = points.T.tolist()
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def box_centre(box: Box) -> Point:
    """Return the middle of a box."""
    return box[0] + box[2] / 2, box[1] + box[3] / 2


def grow(box: Box, dx: float, dy: float) -> Box:
    """Return the box with `dx` added left and right, and `dy` above and below."""
    return box[0] - dx, box[1] - dy, box[2] + 2 * dx, box[3] + 2 * dy


def shared_area(first: Box, second: Box) -> float:
    """Return the area that lies in both boxes."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


def overlap(first: Box, second: Box) -> float:
    """Return the intersection over union of two boxes."""
    shared = shared_area(first, second)
    return shared and shared / (first[2] * first[3] + second[2] * second[3] - shared)


def containment(first: Box, second: Box) -> float:
    """Return the share of the smaller box that lies in the larger."""
    shared = shared_area(first, second)
    return shared and shared / min(first[2] * first[3], second[2] * second[3])


def side_lengths(corners: Floats) -> tuple[float, float]:
    """Return the mean width and mean height of a quadrilateral."""
    a, b, c, d = corners.tolist()
    return (math.dist(a, b) + math.dist(d, c)) / 2, (math.dist(a, d) + math.dist(b, c)) / 2


def homography(source: Floats, target: Floats) -> Floats:
    """Return the 3x3 matrix that takes four source corners to four target corners."""
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    return np.asarray(matrix, np.float64)


def transform(matrix: Floats, points: Floats) -> Floats:
    """Apply a 3x3 homography to (n, 2) points."""
    return np.asarray(cv2.perspectiveTransform(points.astype(np.float64)[None], matrix)[0])


def merge_boxes(boxes: Sequence[Box]) -> list[Box]:
    """Replace boxes that overlap by the box around them, until none do."""
    merged: list[Box] = []
    for box in boxes:
        grown = box
        while touching := [other for other in merged if shared_area(grown, other)]:
            merged = [other for other in merged if other not in touching]
            grown = functools.reduce(_around_both, touching, grown)
        merged.append(grown)
    return merged


def _around_both(first: Box, second: Box) -> Box:
    x, y = min(first[0], second[0]), min(first[1], second[1])
    right = max(first[0] + first[2], second[0] + second[2])
    return x, y, right - x, max(first[1] + first[3], second[1] + second[3]) - y


def mask_overlap(first: Flags, second: Flags) -> float:
    """Return the intersection over union of two masks."""
    return int(np.count_nonzero(first & second)) / (int(np.count_nonzero(first | second)) or 1)


def mask_box(mask: Flags) -> Box:
    """Return the box around a mask's pixels."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return x - 0.5, y - 0.5, width, height


def as_complex(points: Floats) -> Complexes:
    """Return (..., 2) points as x + iy."""
    return np.ascontiguousarray(points, np.float64).view(np.complex128)[..., 0]


def as_points(numbers: Complexes) -> Floats:
    """Undo `as_complex`."""
    return np.ascontiguousarray(numbers, np.complex128)[..., None].view(np.float64)

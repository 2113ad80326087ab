"""A polygon for a camera's zone, from segmentations of its frames."""

from collections.abc import Collection, Iterable

import cv2
import numpy as np

from hdtcore.arrays import Flags, Image, Integers
from hdtcore.errors import DataError, ParameterError

MAX_POINTS = 10

_SIDE = 200
_SEEN_SHARE = 0.3  # of the frames: traffic may cover a lane for most of them
_SPECK = 7
_LEAST_AREA = 0.005
_PIECE_SHARE = 0.2  # of the largest piece's area
_WIDEST_GAP = 0.35  # of the frame's side: a lorry across the road


def suggest_polygon(
    segmentations: Iterable[Image], class_indices: Collection[int]
) -> list[list[float]]:
    """Return a convex polygon round these classes, as [x, y] from 0 to 1, clockwise on the screen.

    Being convex, it has no hole or notch where a vehicle stood, but it cuts across the inside of a
    bend. It leaves out specks, and patches that are small or far from the largest.

    Args:
        segmentations: (height, width) class indices for one frame or more of a fixed camera.
        class_indices: The classes that make the zone, such as the road's.

    Raises:
        DataError: There is no frame, or the classes cover too little of them.
    """
    votes, frames = np.zeros((_SIDE, _SIDE), np.float32), 0
    for labels in segmentations:
        if labels.ndim != 2 or not labels.size:
            raise ParameterError(f"expected (height, width) class indices, got {labels.shape}")
        inside = np.isin(labels, list(class_indices)).astype(np.float32)
        votes += cv2.resize(inside, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
        frames += 1
    if not frames:
        raise DataError("expected a frame to find the zone in, got none")
    rows, columns = np.nonzero(_main_pieces(votes >= _SEEN_SHARE * frames))
    hull = cv2.convexHull(np.column_stack([columns, rows]).astype(np.int32))
    corners = _few(hull.reshape(-1, 2).astype(np.int32))
    return [[round(place / (_SIDE - 1), 3) for place in corner] for corner in corners.tolist()]


def _main_pieces(seen: Flags) -> Flags:
    """Return the largest piece, with those that a vehicle may have cut off from it."""
    solid = cv2.morphologyEx(seen.astype(np.uint8), cv2.MORPH_OPEN, np.ones((_SPECK, _SPECK)))
    count, pieces = cv2.connectedComponents(solid)
    areas = np.bincount(pieces.ravel(), minlength=2)
    areas[0] = 0
    if areas.max() < _LEAST_AREA * seen.size:
        raise DataError(
            f"no zone to suggest: no patch of the class covers {_LEAST_AREA:.1%} of the frame"
        )
    gaps = cv2.distanceTransform((pieces != areas.argmax()).astype(np.uint8), cv2.DIST_L2, 3)
    large = [piece for piece in range(count) if areas[piece] >= _PIECE_SHARE * areas.max()]
    return np.isin(pieces, [p for p in large if gaps[pieces == p].min() <= _WIDEST_GAP * _SIDE])


def _few(hull: Integers) -> Integers:
    """Drop the corners that hold least area, one by one (Visvalingam and Whyatt, 1993)."""
    negligible = 0.005 * cv2.contourArea(hull)
    while len(hull) > 3:
        back, ahead = np.roll(hull, 1, 0) - hull, np.roll(hull, -1, 0) - hull
        areas = np.abs(back[:, 0] * ahead[:, 1] - back[:, 1] * ahead[:, 0]) / 2
        if len(hull) <= MAX_POINTS and areas.min() > negligible:
            break
        hull = np.delete(hull, areas.argmin(), 0)
    return hull

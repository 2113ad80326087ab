"""Cutting a quadrilateral out of a frame, without aliasing."""

import math

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.geometry import bounding_box, homography, image_corners, side_lengths


def cut(image: Image, corners: Floats, width: int, height: int) -> Image:
    """Warp the quadrilateral with these (4, 2) corners to a `height` x `width` picture.

    Pixels beyond the image repeat its edge. The cost follows the quadrilateral's area, not the
    image's.
    """
    source_width, source_height = side_lengths(corners)
    # Bilinear warping skips pixels when it shrinks, so they are averaged first: by halving, which
    # OpenCV does several times faster than any other reduction.
    step_x, step_y = (
        2 ** int(math.log2(max(ratio, 1) * 1.3))
        for ratio in (source_width / width, source_height / height)
    )
    if step_x > 1 or step_y > 1:
        image, corners = _shrink_around(image, corners, step_x, step_y)
    return cv2.warpPerspective(
        image,
        homography(image_corners((height, width)), corners),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _shrink_around(image: Image, corners: Floats, step_x: int, step_y: int) -> tuple[Image, Floats]:
    x, y, width, height = bounding_box(corners)
    left, columns, step_x = _blocks(x, width, step_x, image.shape[1])
    top, rows, step_y = _blocks(y, height, step_y, image.shape[0])
    region = image[top : top + rows * step_y, left : left + columns * step_x]
    small = region
    while small.shape[:2] != (rows, columns):
        half = (max(columns, small.shape[1] // 2), max(rows, small.shape[0] // 2))
        small = cv2.resize(small, half, interpolation=cv2.INTER_LINEAR)
    return small, (corners - np.array([left - 0.5, top - 0.5])) / np.array([step_x, step_y]) - 0.5


def _blocks(start: float, length: float, step: int, limit: int) -> tuple[int, int, int]:
    """Return the first pixel, count and size of the blocks that cover a span of one axis."""
    step = min(step, limit)
    first = min(max(int(start) - step, 0), limit - step)
    last = min(int(start + length) + 2 * step, limit)
    return first, max(1, (last - first) // step), step

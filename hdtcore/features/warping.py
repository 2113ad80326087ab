"""Cutting a quadrilateral out of a frame, without aliasing."""

import math

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.geometry import Box, Point, bounding_box, grow, homography, image_corners, side_lengths


def crop(image: Image, box: Box) -> tuple[Image, tuple[int, int]]:
    """Return a view of the pixels that a box covers, perhaps none, and the first one's x and y."""
    x, y, width, height = box
    left, top = max(0, int(x)), max(0, int(y))
    right, bottom = max(0, math.ceil(x + width)), max(0, math.ceil(y + height))
    return image[top:bottom, left:right], (left, top)


def cut(image: Image, corners: Floats, width: int, height: int) -> Image:
    """Warp the quadrilateral with these (4, 2) corners to a `height` x `width` picture.

    Pixels beyond the image repeat its edge. The cost follows the quadrilateral's area, not the
    image's.
    """
    source_width, source_height = side_lengths(corners)
    steps = _step(source_width / width), _step(source_height / height)
    if max(steps) > 1:
        image, origin, steps = _shrink(image, bounding_box(corners), *steps)
        corners = (corners - np.array(origin)) / np.array(steps)
    return cv2.warpPerspective(
        image,
        homography(image_corners((height, width)), corners),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def cut_turned(image: Image, centre: complex, turn: complex, shape: tuple[int, int]) -> Image:
    """Do what `cut` does, more quickly, for a rectangle.

    Args:
        image: The picture to cut from.
        centre: The rectangle's middle there, as x + iy.
        turn: The step there for one pixel to the right in the result.
        shape: The result's height and width.
    """
    height, width = shape
    first = centre - turn * complex(width - 1, height - 1) / 2
    origin, steps = (0.0, 0.0), (_step(abs(turn)),) * 2
    if steps[0] > 1:
        cos, sin = abs(turn.real) / 2, abs(turn.imag) / 2
        reach = cos * width + sin * height, sin * width + cos * height
        image, origin, steps = _shrink(
            image, grow((centre.real, centre.imag, 0, 0), *reach), *steps
        )
    across = [value / steps[0] for value in (turn.real, -turn.imag, first.real - origin[0])]
    down = [value / steps[1] for value in (turn.imag, turn.real, first.imag - origin[1])]
    return cv2.warpAffine(
        image,
        np.array([across, down]),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _step(reduction: float) -> int:
    # Bilinear warping skips pixels when it shrinks, so they are averaged first: by halving, which
    # OpenCV does several times faster than any other reduction.
    return 1 << int(math.log2(max(reduction, 1) * 1.3))


def _shrink(
    image: Image, box: Box, step_x: int, step_y: int
) -> tuple[Image, Point, tuple[int, int]]:
    """Return a box's pixels reduced, where the first one lies in the image, and the steps used."""
    x, y, width, height = box
    left, columns, step_x = _blocks(x, width, step_x, image.shape[1])
    top, rows, step_y = _blocks(y, height, step_y, image.shape[0])
    region = image[top : top + rows * step_y, left : left + columns * step_x]
    small = region
    while small.shape[:2] != (rows, columns):
        half = (max(columns, small.shape[1] // 2), max(rows, small.shape[0] // 2))
        small = cv2.resize(small, half, interpolation=cv2.INTER_LINEAR)
    return small, (left + (step_x - 1) / 2, top + (step_y - 1) / 2), (step_x, step_y)


def _blocks(start: float, length: float, step: int, limit: int) -> tuple[int, int, int]:
    """Return the first pixel, count and size of the blocks that cover a span of one axis."""
    step = min(step, limit)
    first = min(max(int(start) - step, 0), limit - step)
    last = min(int(start + length) + 2 * step, limit)
    return first, max(1, (last - first) // step), step

"""A picture at half, a quarter, an eighth ... of its size."""

from collections.abc import Iterator

import cv2

from hdtcore.arrays import Image


def octaves(image: Image, *, smallest: int) -> Iterator[tuple[int, Image]]:
    """Yield each reduction factor and picture, while the longer side has `smallest` pixels."""
    factor = 1
    while max(image.shape) >= 2 * smallest and min(image.shape) >= 2:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        # An odd last row or column is dropped: exact halving is several times quicker.
        even = image[: 2 * height, : 2 * width]
        image = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
        factor *= 2
        yield factor, image

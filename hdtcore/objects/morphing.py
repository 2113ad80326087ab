"""Bending an example's mask so that its leaves fall on a parse's."""

import cv2
import numpy as np

from hdtcore.arrays import Floats

_SMOOTHNESS = 6.0  # cells


def morph(masks: Floats, sources: Floats, leaves: Floats, size: tuple[int, ...]) -> Floats:
    """Return masks as float32 of this width and height.

    Args:
        masks: (n, rows, columns) float32, with two pixels a cell.
        sources: (n, leaves, 2), their own leaves, in cells.
        leaves: Where those should go.
        size: Of the results, which cover the same window.
    """
    rows, columns = masks.shape[1] // 2, masks.shape[2] // 2
    # The displacement is smooth, so it is found at every fourth cell and interpolated.
    coarse = (np.indices((rows // 4, columns // 4))[::-1].reshape(2, -1).T + 0.5) * 4 - 0.5
    nearness = (np.square(coarse[:, None] - leaves).sum(2) + _SMOOTHNESS**2) ** -3.0
    shifts = nearness / nearness.sum(1, keepdims=True) @ (sources - leaves)
    fields = (2 * shifts).astype(np.float32).reshape(len(masks), rows // 4, columns // 4, 2)
    zoom = np.array([2 * columns / size[0], 2 * rows / size[1]], np.float32)
    pixels = (np.indices(size[::-1], np.float32)[::-1].transpose(1, 2, 0) + 0.5) * zoom - 0.5
    pixels = np.ascontiguousarray(pixels)
    return np.array(
        [
            cv2.remap(mask, pixels + cv2.resize(field, size), None, cv2.INTER_LINEAR)
            for mask, field in zip(masks, fields, strict=True)
        ]
    )

"""Small JPEGs, for previews and snapshots."""

import cv2

from hdtcore.arrays import Image
from hdtcore.geometry import grow
from hdtcore.results import Plate

_SNAPSHOT_SIDE = 320


def small_jpeg(picture: Image, side: int) -> bytes:
    """Return a picture as a JPEG, reduced if need be to this longer side."""
    height, width = picture.shape[:2]
    if (shrink := side / max(height, width)) < 1:
        size = max(1, round(width * shrink)), max(1, round(height * shrink))
        picture = cv2.resize(
            picture, size, interpolation=cv2.INTER_AREA if shrink < 0.4 else cv2.INTER_LINEAR
        )
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()


def snapshot(image: Image, plate: Plate) -> bytes:
    """Return a plate with a little of its vehicle round it."""
    margin = 0.15 * plate.box[2]
    x, y, width, height = grow(plate.box, margin, margin)
    left = min(max(int(x), 0), image.shape[1] - 1)
    top = min(max(int(y), 0), image.shape[0] - 1)
    right, bottom = max(int(x + width), left) + 1, max(int(y + height), top) + 1
    return small_jpeg(image[top:bottom, left:right], _SNAPSHOT_SIDE)

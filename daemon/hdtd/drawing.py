"""Drawing results on a picture."""

import colorsys
from collections.abc import Sequence

import cv2
import numpy as np

from hdtcore import Face, Object, Plate, Region
from hdtcore.arrays import Image, Integers
from hdtcore.faces import rotations
from hdtcore.faces.markup import NOSE_TIP
from hdtcore.geometry import Box
from hdtcore.results import Found

_SURE, _UNSURE, _INK, _GAZE = (90, 220, 60), (40, 190, 255), (20, 20, 20), (255, 160, 60)
_PAPER = (245, 245, 245)
_SHIFT = 4  # OpenCV draws at fractions of a pixel given in this many bits


def draw_results(picture: Image, results: Sequence[Found]) -> None:
    """Draw each result on a BGR picture, with a caption above."""
    scale = max(0.45, picture.shape[1] / 1800)
    for rank, found in enumerate(results):
        if isinstance(found, Region):
            if found.share >= 0.02:
                below = (0, 28 * scale / 0.6 * (rank + 1), 0, 0)
                _caption(picture, f"{found.label} {found.share:.0%}", below, _PAPER, scale)
            continue
        colour = _SURE if found.confidence >= 0.9 else _UNSURE
        name = "" if found.track is None else f"#{found.track}"
        if isinstance(found, Plate):
            pen = max(1, round(2 * scale)) + 1
            cv2.polylines(picture, [_fine(found.corners)], True, colour, pen, cv2.LINE_AA, _SHIFT)
            name = found.text
        elif isinstance(found, Face):
            _draw_face(picture, found)
        else:
            _draw_leaves(picture, found)
            name = f"{found.label} {name}".strip()
        _caption(picture, f"{name} {found.confidence:.2f}".strip(), found.box, colour, scale)


def hue(turns: float) -> tuple[int, ...]:
    """Return a bright BGR colour from a place on the colour wheel."""
    return tuple(round(255 * level) for level in colorsys.hsv_to_rgb(turns, 0.85, 1)[::-1])


def tint(picture: Image, labels: Image) -> None:
    """Colour a BGR picture where a mask is true, or everywhere by each pixel's class index."""
    wheel = np.array([hue(0.38 * index + 0.45) for index in range(256)], np.uint8)
    where = labels if labels.dtype == bool else np.s_[:]
    picture[where] = cv2.addWeighted(picture, 0.6, wheel[labels.astype(np.uint8)], 0.4, 0)[where]


def _draw_leaves(picture: Image, found: Object) -> None:
    """Join the leaves in order. Each has the same colour in every picture."""
    points, radius = _fine(found.boundary), int(max(2, max(found.box[2:]) / 80) * 2**_SHIFT)
    cv2.polylines(picture, [points], True, _PAPER, 1, cv2.LINE_AA, _SHIFT)
    for index, point in enumerate(points.tolist()):
        cv2.circle(picture, point, radius, hue(index / len(points)), -1, cv2.LINE_AA, _SHIFT)


def _draw_face(picture: Image, face: Face) -> None:
    """Draw the landmarks, hidden ones in amber, and a line the way that the head points."""
    size, points = max(face.box[2:]), _fine(face.landmarks)
    radius = int(max(0.7, size / 110) * 2**_SHIFT)
    for point, visible in zip(points.tolist(), face.visible, strict=True):
        cv2.circle(picture, point, radius, _SURE if visible else _UNSURE, -1, cv2.LINE_AA, _SHIFT)
    ahead = -0.4 * size * rotations.from_angles(face.yaw, face.pitch, face.roll)[:2, 2]
    ends = points[NOSE_TIP].tolist(), (points[NOSE_TIP] + _fine(ahead)).tolist()
    cv2.line(picture, *ends, _GAZE, max(1, round(size / 100)), cv2.LINE_AA, _SHIFT)


def _caption(picture: Image, text: str, box: Box, colour: Sequence[int], scale: float) -> None:
    font, pen = cv2.FONT_HERSHEY_SIMPLEX, max(1, round(2 * scale))
    (width, height), _ = cv2.getTextSize(text, font, scale, pen)
    x = max(0, min(int(box[0]), picture.shape[1] - width - 8))
    y = max(height + 8, int(box[1]) - 4)
    cv2.rectangle(picture, (x, y - height - 8), (x + width + 8, y), colour, -1)
    cv2.putText(picture, text, (x + 4, y - 4), font, scale, _INK, pen, cv2.LINE_AA)


def _fine(points: object) -> Integers:
    return np.asarray(np.array(points) * 2**_SHIFT, np.int32)

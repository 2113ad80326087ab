"""Drawing results on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from hdtcore import Face, Plate
from hdtcore.arrays import Image, Integers
from hdtcore.faces import rotations
from hdtcore.faces.markup import NOSE_TIP
from hdtcore.geometry import Box
from hdtcore.results import Found

_SURE, _UNSURE, _INK, _GAZE = (90, 220, 60), (40, 190, 255), (20, 20, 20), (255, 160, 60)
_SHIFT = 4  # OpenCV draws at fractions of a pixel given in this many bits


def draw_results(picture: Image, results: Sequence[Found]) -> None:
    """Draw each result on a BGR picture, with a caption above."""
    scale = max(0.45, picture.shape[1] / 1800)
    for found in results:
        colour = _SURE if found.confidence >= 0.9 else _UNSURE
        if isinstance(found, Plate):
            pen = max(1, round(2 * scale)) + 1
            cv2.polylines(picture, [_fine(found.corners)], True, colour, pen, cv2.LINE_AA, _SHIFT)
            name = found.text
        else:
            _draw_face(picture, found)
            name = "" if found.track is None else f"#{found.track}"
        _caption(picture, f"{name} {found.confidence:.2f}".strip(), found.box, colour, scale)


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

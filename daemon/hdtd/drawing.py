"""Drawing results on a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from hdtcore import Plate
from hdtcore.arrays import Image

_SURE, _UNSURE, _INK = (90, 220, 60), (40, 190, 255), (20, 20, 20)


def draw_plates(picture: Image, plates: Sequence[Plate]) -> None:
    """Outline each plate on a BGR picture, with its text and confidence above."""
    scale = max(0.45, picture.shape[1] / 1800)
    pen = max(1, round(2 * scale))
    for plate in plates:
        colour = _SURE if plate.confidence >= 0.9 else _UNSURE
        corners = (np.array(plate.corners) * 16).astype(np.int32)
        cv2.polylines(picture, [corners], True, colour, pen + 1, cv2.LINE_AA, 4)
        caption = f"{plate.text} {plate.confidence:.2f}"
        (width, height), _ = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, scale, pen)
        x = max(0, min(int(plate.box[0]), picture.shape[1] - width - 8))
        y = max(height + 8, int(plate.box[1]) - 4)
        cv2.rectangle(picture, (x, y - height - 8), (x + width + 8, y), colour, -1)
        cv2.putText(
            picture,
            caption,
            (x + 4, y - 4),
            cv2.FONT_HERSHEY_SIMPLEX,
            scale,
            _INK,
            pen,
            cv2.LINE_AA,
        )

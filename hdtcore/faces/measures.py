"""What is measured from a face's landmarks and rotation, and the upright crop."""

import math

import numpy as np

from hdtcore.arrays import Complexes, Floats, Image
from hdtcore.errors import ParameterError
from hdtcore.faces import rotations
from hdtcore.faces.markup import LANDMARKS, LEFT_EYE, MOUTH_CORNERS, NOSE_TIP, RIGHT_EYE
from hdtcore.features.warping import cut_turned
from hdtcore.geometry import as_complex
from hdtcore.images import check_image
from hdtcore.results import Face

CROP_SIDE = 112
"""The side of the upright crop that `Face.alignment` maps to."""
FIELD_OF_VIEW = 60.0
"""Degrees across the frame's longer side. A position's distance assumes it."""

# Where face recognisers that follow ArcFace expect the eyes, nose and mouth corners.
_TEMPLATE = (38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j)
_TEMPLATE_MIDDLE = sum(_TEMPLATE) / len(_TEMPLATE)

# An average adult's face, in metres: from one eye to the other, and from between them to the mouth.
_LENGTHS = np.transpose([(0.063, 0.0, 0.0), (0.0, 0.068, -0.006)])
_LIDS_SHUT, _LIDS_OPEN = 0.0025, 0.007
_LIPS_SHUT, _LIPS_OPEN = 0.002, 0.035


def _sums() -> Complexes:
    """Return weights on the points for the five anchors, and then for the three gaps."""
    weights = np.zeros((8, LANDMARKS))
    weights[0, RIGHT_EYE] = weights[1, LEFT_EYE] = 1 / 6
    weights[[2, 3, 4], [NOSE_TIP, *MOUTH_CORNERS]] = 1
    for row, upper, lower in ((5, [37, 38], [40, 41]), (6, [43, 44], [46, 47]), (7, [62], [66])):
        weights[row, upper], weights[row, lower] = -1 / len(upper), 1 / len(lower)
    return weights.astype(complex)


_SUMS = _sums()


def describe(
    points: Floats,
    rotation: Floats,
    size: tuple[int, int],
    *,
    confidence: float,
    visible: tuple[bool, ...],
    view: str,
    track: int | None = None,
) -> Face:
    """Return the result for (68, 2) points and a rotation, in a frame of this width and height."""
    *anchors, right_lids, left_lids, lips = (_SUMS @ as_complex(points)).tolist()
    right_eye, left_eye, _, *mouth = anchors
    eyes = (right_eye + left_eye) / 2
    down = sum(mouth) / 2 - eyes
    # A turn shortens one of these two lengths and a nod the other, by what the rotation says.
    expected = math.hypot(*(rotation[:2] @ _LENGTHS).ravel().tolist())
    metre = max(math.hypot(abs(left_eye - right_eye), abs(down)) / expected, 1e-6)

    def openness(gap: complex, shut: float, wide: float) -> float:
        height = (gap * down.conjugate()).real / max(abs(down), 1e-6) / metre
        return round(min(max((height - shut) / (wide - shut), 0.0), 1.0), 3)

    focal = max(size) / 2 / math.tan(math.radians(FIELD_OF_VIEW / 2))
    aside = (eyes - complex(size[0] - 1, size[1] - 1) / 2) / metre
    yaw, pitch, roll = rotations.to_angles(rotation)
    xs, ys = points.round(2).T.tolist()
    x, y = min(xs), min(ys)
    return Face(
        confidence=round(confidence, 4),
        box=(x, y, round(max(xs) - x, 2), round(max(ys) - y, 2)),
        landmarks=tuple(zip(xs, ys, strict=True)),
        visible=visible,
        view=view,
        yaw=round(yaw, 2),
        pitch=round(pitch, 2),
        roll=round(roll, 2),
        position=(round(aside.real, 4), round(aside.imag, 4), round(focal / metre, 4)),
        eyes_open=(
            openness(right_lids, _LIDS_SHUT, _LIDS_OPEN),
            openness(left_lids, _LIDS_SHUT, _LIDS_OPEN),
        ),
        mouth_open=openness(lips, _LIPS_SHUT, _LIPS_OPEN),
        alignment=_alignment(anchors),
        track=track,
    )


def cut_face(image: Image, face: Face, *, size: int = CROP_SIDE, margin: float = 0.0) -> Image:
    """Return a face's upright square crop, in the colours of the image that it was found in.

    Args:
        image: uint8, grey or BGR. Its edge is repeated where the crop leaves it.
        face: A result for that image.
        size: The crop's side in pixels.
        margin: How much more to show on every side, as a share of the usual crop's side.
    """
    check_image(image)
    if not (isinstance(size, int) and 1 <= size <= 8192 and -0.5 < margin <= 10):
        raise ParameterError(
            f"expected a size of 1 to 8192 and a margin of -0.5 to 10, got {size} and {margin}"
        )
    (cos, _, dx), (sin, _, dy) = face.alignment
    middle = complex(CROP_SIDE - 1, CROP_SIDE - 1) / 2
    turn = complex(cos, sin)
    zoom = CROP_SIDE * (1 + 2 * margin) / size
    return cut_turned(image, (middle - complex(dx, dy)) / turn, zoom / turn, (size, size))


def _alignment(anchors: list[complex]) -> tuple[tuple[float, float, float], ...]:
    """Return the similarity that takes the anchors nearest to the template's."""
    middle = sum(anchors) / len(anchors)
    arms = [anchor - middle for anchor in anchors]
    turn = sum(arm.conjugate() * place for arm, place in zip(arms, _TEMPLATE, strict=True))
    turn /= max(sum(abs(arm) ** 2 for arm in arms), 1e-9)
    cos, sin = round(turn.real, 6), round(turn.imag, 6)
    shift = _TEMPLATE_MIDDLE - complex(cos, sin) * middle
    return (cos, -sin, round(shift.real, 3)), (sin, cos, round(shift.imag, 3))

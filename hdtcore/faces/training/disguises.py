"""What the photographs have too little of: shut eyes, hidden parts, and poor cameras."""

import cv2
import numpy as np

from hdtcore.arrays import Complexes, Floats, Image
from hdtcore.faces.markup import LEFT_EYE, RIGHT_EYE
from hdtcore.geometry import as_complex, as_points
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, between, log_between

_LEAST_CONTRAST = 9.0  # a face that cannot be seen would teach the filters to see them anywhere
_LID_HEIGHT = 0.4  # of the eye's width: the skin that is stretched over it


def lower_lids(rng: Rng, image: Image, points: Floats) -> tuple[Image, Floats]:
    """Return a face in the middle of a blink or a wink, by drawing its upper lids down."""
    image, places = image.copy(), as_complex(points.copy())
    closure, wink = min(1.0, between(rng, 0.5, 1.6)), rng.random()
    for eye in [RIGHT_EYE] * (wink > 0.1) + [LEFT_EYE] * (wink < 0.9):
        _lower_lid(image, places[eye], closure)
    return image, as_points(places)


def _lower_lid(image: Image, eye: Complexes, closure: float) -> None:
    corner, axis = complex(eye[0]), complex(eye[3] - eye[0])
    middle, reach = corner + axis / 2, int(abs(axis)) + 2
    left, top = int(middle.real) - reach, int(middle.imag) - reach
    patch = image[top : top + 2 * reach, left : left + 2 * reach]
    if min(left, top) < 0 or not patch.size or abs(axis) < 6:
        return
    # In these coordinates the eye's corners are 0 and 1.
    own = (eye - corner) / axis
    rows, columns = np.indices(patch.shape)
    pixels = (columns + left + 1j * (rows + top) - corner) / axis
    upper, lower = (
        np.interp(pixels.real, lid.real, lid.imag) for lid in (own[:4], own[[0, 5, 4, 3]])
    )
    drop = closure * np.maximum(lower - upper, 0)
    share = (pixels.imag - upper + _LID_HEIGHT) / (_LID_HEIGHT + drop)
    lifted = drop * np.where(share <= 1, share.clip(0, 1), 0)
    source = as_points((pixels - 1j * lifted) * axis + corner - complex(left, top))
    patch[:] = cv2.remap(patch, source.astype(np.float32), None, cv2.INTER_LINEAR)
    eye[1:3] += 0.9 * closure * 1j * axis * np.maximum(own[[5, 4]].imag - own[1:3].imag, 0)


def cover(rng: Rng, image: Image, texture: Image, centre: Floats, radii: Floats) -> None:
    """Lay an ellipse of a texture over a picture: a hand, hair, a cup, a microphone."""
    mask = np.zeros(image.shape, np.float32)
    cv2.ellipse(mask, (centre.tolist(), (2 * radii).tolist(), between(rng, 0, 180)), (1,), -1)
    mask = np.asarray(cv2.blur(mask, (3, 3)))
    image[:] = cv2.blendLinear(texture, image, mask, 1 - mask)


def sunglasses(rng: Rng, image: Image, points: Floats, size: float) -> None:
    """Darken a lens over each eye."""
    lenses, radii = image.copy(), rng.uniform((0.3, 0.2), (0.42, 0.33)) * size
    for eye in (RIGHT_EYE, LEFT_EYE):
        shape = (points[eye].mean(0).tolist(), radii.tolist(), 0.0)
        cv2.ellipse(lenses, shape, (between(rng, 5, 40),), -1, cv2.LINE_AA)
    tint = between(rng, 0.6, 1.0)
    image[:] = cv2.addWeighted(lenses, tint, image, 1 - tint, 0)


def spoil(rng: Rng, image: Image, *, least_detail: float) -> Image:
    """Return a picture in other light, from a worse camera, with as little as this of its size."""
    if rng.random() < 0.6:
        lit = camera.relight(rng, image)
        image = lit if cv2.meanStdDev(lit)[1][0, 0] > _LEAST_CONTRAST else image
    shape = image.shape
    if rng.random() < 0.3:
        detail = log_between(rng, least_detail, 1)
        image = cv2.resize(image, None, fx=detail, fy=detail, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        image = camera.degrade(rng, image, strength=min(1.0, image.shape[0] / 130))
    return cv2.resize(image, shape[::-1])

"""What the appearance models see: colour, texture and place, on a coarse grid over the frame."""

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.orientations import CHANNELS, orientation_cells
from hdtcore.images import check_image, to_colour

SIZE = (320, 240)
"""The width and height that every frame is stretched to."""
GRID = (64, 48)
"""The field's columns and rows."""

_COLOURS, _MEASURES = 4, 9 + CHANNELS
_BLUR = 0.6  # in sites. What lies further off reaches a site through the field's edges
FEATURES = 2 * _MEASURES + _COLOURS + 2
PLAIN_FEATURES = np.array([1, 2, 3, 4, 5, 6, FEATURES - 2])
"""The few that classes are discovered by: colour, roughness and the row."""

_DARK = 12.0  # added to grey levels before their logarithm, so that noise in shadows stays small


def reduced(image: Image) -> Image:
    """Check a caller's image, and return it as BGR of `SIZE`."""
    check_image(image)
    height, width = image.shape[:2]
    if width <= SIZE[0] and height <= SIZE[1]:
        return to_colour(cv2.resize(image, SIZE))
    # Averaging every pixel of a large frame would cost more than all the rest.
    double = cv2.resize(image, (2 * SIZE[0], 2 * SIZE[1]))
    return to_colour(cv2.resize(double, SIZE, interpolation=cv2.INTER_AREA))


def site_features(picture: Image) -> Floats:
    """Return the (FEATURES, rows, columns) of a `reduced` picture."""
    ycc = cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb)
    luma = cv2.extractChannel(ycc, 0)
    brightness = cv2.mean(luma)[0] + _DARK
    # Texture is measured at one exposure, so that dusk looks like day.
    exposed = ycc.copy()
    exposed[..., 0] = cv2.LUT(luma, _tone_curve(brightness))
    measures = np.array(
        [
            *_colours(ycc, brightness),
            *_roughness(cv2.extractChannel(exposed, 0)),
            *map(_pooled, cv2.split(orientation_cells(exposed))),
        ]
    )
    features = np.empty((FEATURES, *GRID[::-1]), np.float32)
    features[:_MEASURES] = [cv2.GaussianBlur(plane, (3, 3), _BLUR) for plane in measures]
    features[_MEASURES : 2 * _MEASURES] = measures
    features[-_COLOURS - 2 : -2] = features[:_COLOURS].mean((1, 2), keepdims=True)
    features[-2] = np.linspace(-1, 1, GRID[1])[:, None]
    features[-1] = np.abs(np.linspace(-1, 1, GRID[0]))
    return features


def _tone_curve(brightness: float) -> Image:
    levels = np.arange(256)
    return (levels * (255 + brightness) / (levels + brightness)).astype(np.uint8)


def _colours(ycc: Image, brightness: float) -> list[Floats]:
    """Return the lightness, and then the lightness and hue beside those of the whole picture."""
    luma, red, blue = _pooled(ycc.astype(np.float32)).transpose(2, 0, 1)
    luma = luma + _DARK
    red, blue = 4 * (red - 128) / (luma + _DARK), 4 * (blue - 128) / (luma + _DARK)
    return [luma / 128, np.log(luma / brightness), red - red.mean(), blue - blue.mean()]


def _roughness(luma: Image) -> list[Floats]:
    """Return the logarithms of fine detail, of edges each way and of contrast, and the skew."""
    grey = luma.astype(np.float32)
    fine, across, down = (
        _pooled(np.abs(response))
        for response in (
            cv2.Laplacian(grey, -1),
            cv2.Sobel(grey, -1, 1, 0, ksize=1),
            cv2.Sobel(grey, -1, 0, 1, ksize=1),
        )
    )
    detail = grey - cv2.blur(grey, (9, 9))
    contrast = _pooled(np.abs(detail))
    skew = _pooled(detail * np.abs(detail)) / (contrast * contrast + 4)
    return [*(np.log(energy + 0.5) for energy in (fine, across, down, contrast)), skew]


def _pooled(maps: Image) -> Floats:
    return np.asarray(cv2.resize(maps, GRID, interpolation=cv2.INTER_AREA))

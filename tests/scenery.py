"""Pictures and results with known answers."""

import cv2
import numpy as np

from hdtcore import Plate, Reading
from hdtcore.geometry import box_corners, side_lengths
from hdtcore.learning.camera import paste
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.rendering.typefaces import make_typefaces

TYPEFACES = make_typefaces(np.random.default_rng(3), stroked=3)


def backdrop(shape=(360, 640), seed=0):
    rng = np.random.default_rng(seed)
    return cv2.resize(rng.integers(40, 140, (9, 16), np.uint8), shape[::-1])


def add_plate(
    image,
    text="KT-482-XA",
    *,
    design="long",
    centre=None,
    width=140,
    yaw=0,
    roll=0,
    seed=1,
    invert=False,
):
    """Paste a rendered plate, and return its true corners."""
    plate = render_plate(
        np.random.default_rng(seed), TYPEFACES, design=design, text=text, standard=True
    )
    own_width, own_height = side_lengths(plate.corners)
    flat = box_corners((-0.5, -0.5, 1, 1)) * (width, width * own_height / own_width)
    depth = 1 + flat[:, :1] * np.sin(np.radians(yaw)) / (6 * width)
    turned = flat * (np.cos(np.radians(yaw)), 1) / depth
    cos, sin = np.cos(np.radians(roll)), np.sin(np.radians(roll))
    corners = turned @ [[cos, sin], [-sin, cos]] + (centre or np.array(image.shape[::-1]) / 2)
    paste(image, 255 - plate.image if invert else plate.image, plate.corners, corners)
    return corners


def scene(text="KT-482-XA", **placing):
    image = backdrop()
    add_plate(image, text, **placing)
    return image


def read(text, x=100.0, y=100.0, confidence=0.95):
    """A parser's result for a plate 100 pixels wide."""
    box = (x, y, 100.0, 25.0)
    corners = tuple(map(tuple, box_corners(box).tolist()))
    characters = tuple(Reading(character, confidence) for character in text)
    return Plate(text, confidence, box, corners, 1, characters, (Reading(text, confidence),))

"""A stroke font with the variations of plate dies, which no free typeface has.

A glyph is strokes separated by `|`. A stroke is points on a grid from 0 to 8, x then y, and `r`
rounds the turn at a point.
"""

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.learning.chance import Rng, between, pick

GLYPH_HEIGHT = 48

_RING = "04 00r 80r 88r 08r 04"
_BOWL = "08 00|00 80r 84r 04"
_SHAPES = {
    "0": [_RING] * 8 + ["83 88r 08r 00r 60 71", _RING + "|26 62"],
    "1": ["40 48", "40 48", "12 50 58", "21 40 48|18 78", "20 50 58", "02 40 48|08 88"],
    "2": ["02 00r 80r 83r 08 88", "02 00r 80r 84r 05r 08 88", "01 10r 80r 83r 07 08 88"],
    "3": [
        "01 00r 80r 84r 34|34 84r 88r 08r 07",
        "02 00r 80r 84r 44|44 84r 88r 08r 06",
        "00 80 33|33 83r 88r 08r 07",
    ],
    "4": ["68 60 06 86", "68 60 05 06 86", "40 06 86|63 68", "50 06 86|64 68", "00 05 85|61 68"],
    "5": ["80 00 04|03 83r 88r 08r 06", "70 10 04|04 23r 83r 88r 08r 07", "80 00 03 83r 88r 08"],
    "6": [
        "81 80r 00r 08r 88r 83r 03",
        "60 01r 08r 88r 83r 03",
        "50 04r 08r 88r 83r 23 14",
        "70 00r 08r 88r 84r 04",
    ],
    "7": ["00 80 28", "01 00 80 38", "00 80 81 44r 38", "00 80 81 28"],
    "8": [
        "44 04r 00r 80r 84r 44|44 04r 08r 88r 84r 44",
        "44 14r 10r 70r 74r 44|44 04r 08r 88r 84r 44",
        "44 03r 00r 80r 83r 44|44 05r 08r 88r 85r 44",
    ],
    "9": [
        "07 08r 88r 80r 00r 05r 85",
        "28 87r 80r 00r 05r 85",
        "38 84r 80r 00r 05r 65 74",
        "18 88r 80r 00r 04r 84",
    ],
    "A": ["08 40 88|16 76", "08 30 50 88|16 76", "08 40 88|16 76", "08 00r 80r 88|05 85"],
    "B": [_BOWL + "|04 84r 88r 08"] * 2 + ["20 28|00 80r 84r 24|24 84r 88r 08"],
    "C": ["82 80r 00r 08r 88r 86", "81 80r 00r 08r 88r 87", "80 00r 08r 88"],
    "D": ["08 00|00 80r 88r 08"] * 2 + ["20 28|00 80r 88r 08"],
    "E": ["80 00 08 88|04 64", "80 00 08 88|04 54"],
    "F": ["80 00 08|04 64", "80 00 08|04 74"],
    "G": ["82 80r 00r 08r 88r 84 44", "81 80r 00r 08r 88r 85 55", "80 00r 08r 88 84 54"],
    "H": ["00 08|80 88|04 84"],
    "I": ["40 48", "40 48|10 70|18 78", "40 48|20 60|28 68"],
    "J": ["80 88r 08r 06", "70 78r 08", "20 80 88r 08r 06"],
    "K": ["00 08|80 05|34 88", "00 08|80 24 88|04 24", "00 08|70 04 88"],
    "L": ["00 08 88"],
    "M": ["08 00 45 80 88", "08 00 44 80 88", "08 00 47 80 88", "08 00 43 80 88"],
    "N": ["08 00 88 80", "00 08|80 88|01 87"],
    "O": [_RING],
    "P": [_BOWL, "08 00|00 80r 85r 05"],
    "Q": [_RING + "|46 88", _RING + "|45 88", "04 00r 70r 77r 07r 04|45 68 88"],
    "R": [_BOWL + "|44 88", _BOWL + "|34 88", _BOWL + "|04 84r 88"],
    "S": ["82 80r 00r 03r 85r 88r 08r 06", "81 80r 00r 04r 84r 88r 08r 07"],
    "T": ["00 80|40 48"],
    "U": ["00 08r 88r 80"],
    "V": ["00 48 80", "00 38 58 80", "00 03 48 83 80"],
    "W": ["00 28 42 68 80", "00 08 43 88 80", "00 18 44 78 80", "00 28 40 68 80"],
    "X": ["00 88|80 08"],
    "Y": ["00 44 80|44 48", "00 45 80|45 48"],
    "Z": ["00 80 08 88", "00 80 81 07 08 88"],
}
# Weights of a turn's start, apex and end: a rational Bezier curve, circular at a right angle.
_ARC = np.array([[(1 - t) ** 2, 2**0.5 * t * (1 - t), t**2] for t in np.linspace(0, 1, 7)])
_ARC /= _ARC.sum(1, keepdims=True)


def stroke_glyphs(rng: Rng) -> dict[str, Image]:
    """Draw A-Z and 0-9 in one random style, as coverage masks GLYPH_HEIGHT high."""
    height = 2 * GLYPH_HEIGHT
    width = int(height * between(rng, 0.42, 0.66))
    pen = int((width + height / 2) * between(rng, 0.085, 0.15))
    radius = width * between(rng, 0.18, 0.6)
    # Letting the pen run over the edge squares off its round ends.
    inset = pen * between(rng, 0.36, 0.5)
    cell = (np.array([width, height]) - 2 * inset) / 8
    glyphs = {}
    for character, shapes in _SHAPES.items():
        mask = np.zeros((height, width), np.uint8)
        for stroke in pick(rng, shapes).split("|"):
            path = _path(stroke.split(), cell, radius) + inset
            cv2.polylines(mask, [(path * 16).astype(np.int32)], False, 255, pen, cv2.LINE_AA, 4)
        glyphs[character] = cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return glyphs


def _path(tokens: list[str], cell: Floats, radius: float) -> Floats:
    points = np.array([[int(token[0]), int(token[1])] for token in tokens]) * cell
    pieces = []
    for index, point in enumerate(points):
        if not tokens[index].endswith("r"):
            pieces.append(point[None])
            continue
        ends = []
        for neighbour in (index - 1, index + 1):
            side = points[neighbour] - point
            room = 0.5 if tokens[neighbour].endswith("r") else 1.0
            ends.append(point + side * min(room, radius / float(np.hypot(*side))))
        pieces.append(_ARC @ np.array([ends[0], point, ends[1]]))
    return np.concatenate(pieces)

"""Lettering that must not be read as a plate: signs, badges and burned-in clocks."""

from collections.abc import Sequence

import cv2

from hdtcore.arrays import Image
from hdtcore.geometry import Box, Point
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.plates.rendering import texts
from hdtcore.plates.rendering.lettering import paint, set_line
from hdtcore.plates.rendering.typefaces import Typeface


def paint_decoy(
    rng: Rng, typefaces: Sequence[Typeface], canvas: Image, centre: Point, height: float
) -> Box:
    """Paint a decoy with letters `height` pixels high, and return the box of its lettering."""
    kind = pick(rng, ["overlay", "overlay", "sign", "sign", "badge"])
    text = texts.overlay(rng) if kind == "overlay" else texts.words(rng, pick(rng, [1, 1, 2]))
    if kind == "badge":
        text = pick(rng, [text, f"{text[:3].upper()} {rng.integers(10, 999)}"])
    line = set_line(rng, pick(rng, typefaces), text)
    width = line.aspect * height * between(rng, 0.85, 1.6 if kind == "badge" else 1.2)
    x, y = centre[0] - width / 2, centre[1] - height / 2
    shade = pick(rng, [between(rng, 200, 255), between(rng, 200, 255), between(rng, 0, 50)])
    if kind == "sign" or (kind == "overlay" and rng.random() < 0.3):
        dx, dy = (height * between(rng, 0.1, 2 if kind == "sign" else 0.3) for _ in range(2))
        near, far = (int(x - dx), int(y - dy)), (int(x + width + dx), int(y + height + dy))
        cv2.rectangle(canvas, near, far, abs(255 - shade - between(rng, 0, 60)), -1)
    elif rng.random() < 0.5:
        paint(canvas, line.mask, (x + 1, y + 1, width, height), 255 - shade)
    paint(canvas, line.mask, (x, y, width, height), shade)
    return x, y, width, height

"""Setting a line of glyphs and painting it onto a picture."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Image
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.rendering.strokes import GLYPH_HEIGHT
from hdtcore.plates.rendering.typefaces import Typeface


@dataclass(frozen=True, slots=True)
class Line:
    """A coverage mask, and each character's left and right edge as a share of its width."""

    mask: Image
    spans: list[tuple[str, float, float]]

    @property
    def aspect(self) -> float:
        """Width over height, as the typeface intends."""
        return float(self.mask.shape[1] / self.mask.shape[0])


def set_line(rng: Rng, typeface: Typeface, text: str, *, slant: float = 0.0) -> Line:
    """Lay out letters, digits and the marks that `texts` describes."""
    spacing = np.zeros((GLYPH_HEIGHT, int(between(rng, 2, 9))), np.uint8)
    pieces, spans, x, small = [], [], 0, False
    for character in text:
        if character.isalnum():
            glyph = typeface.get(character, typeface[character.upper()])
            if small:
                glyph = np.pad(cv2.resize(glyph, None, fx=0.75, fy=0.75), ((0, 12), (0, 0)))
            spans.append((character, x, x + glyph.shape[1]))
        elif character == "%":
            glyph = _stacked(rng, typeface)
        else:
            glyph = _mark(rng, character)
            small |= character == "^"
        pieces += [glyph, spacing]
        x += glyph.shape[1] + spacing.shape[1]
    mask = cv2.hconcat(pieces[:-1])
    if slant:
        shear = np.array([[1, -slant, slant * GLYPH_HEIGHT], [0, 1, 0]])
        lean = round(slant * GLYPH_HEIGHT)
        mask = cv2.warpAffine(mask, shear, (mask.shape[1] + lean, GLYPH_HEIGHT))
        spans = [(c, left + lean // 2, right + lean // 2) for c, left, right in spans]
    return Line(
        mask, [(c, left / mask.shape[1], right / mask.shape[1]) for c, left, right in spans]
    )


def paint(canvas: Image, mask: Image, box: tuple[float, float, float, float], shade: float) -> None:
    """Stretch a coverage mask over a box of the canvas, in pixels, and fill it with a grey."""
    x, y, width, height = round(box[0]), round(box[1]), round(box[2]), round(box[3])
    region = canvas[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    if region.size:
        cover = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA)
        cover = cover[max(-y, 0) :, max(-x, 0) :][: region.shape[0], : region.shape[1]]
        region[:] = region + (np.float32(shade) - region) * (cover * np.float32(1 / 255))


def emblem(rng: Rng, width: int, height: int) -> Image:
    """Return the mask of a seal, a coat of arms, a sticker or a state's outline."""
    mask = np.zeros((height, width), np.uint8)
    cover, kind = between(rng, 70, 255), rng.random()
    if kind < 0.3:
        for centre in pick(rng, [(0.5,), (0.25, 0.75)]):
            radius = int(min(width / 2, height / 4))
            cv2.circle(mask, (width // 2, int(centre * height)), radius, cover, pick(rng, [-1, 2]))
    else:
        reach = between(rng, 0.3, 1)
        outline = (rng.random((8, 2)) - 0.5) * (1, reach) + 0.5
        points = (outline * (width, height)).astype(np.int32)
        cv2.fillPoly(mask, [cv2.convexHull(points) if kind < 0.75 else points], cover)
    grain = cv2.resize(rng.integers(100, 256, (6, 4), np.uint8), (width, height))
    return cv2.multiply(mask, grain, scale=1 / 255)


def _seal(rng: Rng) -> Image:
    """Return a special plate's badge or pictogram. Its lines are easily taken for a letter."""
    width = int(between(rng, 22, 64))
    mask, middle = emblem(rng, width, GLYPH_HEIGHT) // pick(rng, [1, 2, 8]), GLYPH_HEIGHT // 2
    if rng.random() < 0.5:
        for share in pick(rng, [(1,), (1, 0.7)]):
            axes = (int(share * (width // 2 - 2)), int(share * min(middle - 2, 0.6 * width)))
            cv2.ellipse(mask, (width // 2, middle), axes, 0, 0, 360, 255, pick(rng, [1, 2, 3]))
    for _ in range(int(between(rng, 3, 9))):
        start = rng.uniform(0.15, 0.85, 2) * (width, GLYPH_HEIGHT)
        points = (start + rng.normal(0, 6, (3, 2)).cumsum(0)).astype(np.int32)
        cv2.polylines(mask, [points], False, pick(rng, [255, 255, 0]), pick(rng, [1, 2, 3]))
    return mask


def _stacked(rng: Rng, typeface: Typeface) -> Image:
    """Return the small letters of a plate's class or county, which are not part of its text."""
    size = (int(between(rng, 11, 18)), GLYPH_HEIGHT // 2 - 4)
    glyphs = [
        cv2.resize(typeface[pick(rng, ALPHABET)], size, interpolation=cv2.INTER_AREA) for _ in "ab"
    ]
    return np.vstack([np.pad(glyph, 2) for glyph in glyphs])


def _mark(rng: Rng, character: str) -> Image:
    if character == "@":
        return _seal(rng)
    if character == "*":
        return emblem(rng, int(between(rng, 14, 36)), GLYPH_HEIGHT)
    width = {" ": between(rng, 4, 24), "-": between(rng, 7, 16), "#": 26}.get(character, 7)
    mask = np.zeros((GLYPH_HEIGHT, int(width)), np.uint8)
    if character == "-":
        mask[21:27] = 255
    elif character == ".":
        top = pick(rng, [21, 21, 41])
        mask[top : top + 7] = 255
    elif character == ":":
        mask[12:19] = mask[38:45] = 255
    elif character == "^":
        mask[:, 3:5] = 255
    elif character == "#":
        for index, (x0, y0, x1, y1) in enumerate(
            rng.integers(0, [26, 48, 26, 48], (11, 4)).tolist()
        ):
            end = [(x1, y0), (x0, y1), (x1, y1)][index % 3]
            cv2.line(mask, (x0, y0), end, 255, 3)
    return mask

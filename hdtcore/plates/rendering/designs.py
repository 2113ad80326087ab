"""Plates as they leave the press: European, South American, North American and two-row designs."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.geometry import Box, box_corners
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.plates.rendering import texts
from hdtcore.plates.rendering.lettering import emblem, paint, set_line
from hdtcore.plates.rendering.typefaces import Typeface, with_bare_one

_DESIGNS = ["long"] * 6 + ["short"] * 8 + ["medium"] * 4 + ["stacked"] * 2
_WIDTHS = {"long": 224, "medium": 192, "short": 176, "stacked": 144}
_ASPECTS = {"long": (3.8, 5.0), "medium": (2.6, 3.3), "short": (1.9, 2.2), "stacked": (1.1, 2.0)}


@dataclass(frozen=True, slots=True)
class RenderedPlate:
    """A grey picture of a plate in its holder, seen square on.

    Attributes:
        image: The plate, with whatever frame surrounds it.
        corners: (4, 2), of the plate itself.
        rows: For each row, each character with its box in pixels.
    """

    image: Image
    corners: Floats
    rows: list[list[tuple[str, Box]]]

    @property
    def text(self) -> str:
        """The registration, top row first."""
        return "".join(character for row in self.rows for character, _ in row)


def render_plate(
    rng: Rng,
    typefaces: Sequence[Typeface],
    *,
    design: str | None = None,
    text: str | None = None,
    pictures: Sequence[Image] = (),
    standard: bool = False,
) -> RenderedPlate:
    """Render a random plate.

    Args:
        rng: The source of every choice.
        typefaces: For the registration and the small print.
        design: "long", "medium", "short" or "stacked". Random by default.
        text: The registration, with the separators of `texts`. Random by default.
        pictures: Grey photographs to use as state graphics.
        standard: Whether its lettering is as issued: never slanted, shrunk or worn away.
    """
    design = design or pick(rng, _DESIGNS)
    text = text or texts.registration(rng, design)
    chinese = "#" in text  # mostly white on blue, and always with a bare 1 and an even pitch
    aspect = between(rng, *_ASPECTS[design])
    press = _Press(rng, typefaces, _WIDTHS[design], aspect, dark=0.7 if chinese else 0.17)
    if not standard:
        press.take_liberties()
    if design == "short":
        boxes = [press.american(pictures)]
    elif design == "medium":
        boxes = [press.medium()]
    else:
        boxes = press.european(rows=2 if design == "stacked" else 1)
    typeface = pick(rng, typefaces)
    if chinese:
        typeface = with_bare_one(typeface, margin=typeface["H"].shape[1] // 3)
    rows = [
        press.stamp(typeface, row, box) for row, box in zip(text.split("/"), boxes, strict=True)
    ]
    press.wear()
    return press.mount(rows)


class _Press:
    """One plate being made. Its boxes are shares of the plate's width and height."""

    def __init__(
        self, rng: Rng, typefaces: Sequence[Typeface], width: int, aspect: float, *, dark: float
    ) -> None:
        """`dark` is the chance of light characters on a dark ground."""
        self.rng, self.typefaces = rng, typefaces
        self.width, self.height = width, round(width / aspect)
        self.ground, self.ink = between(rng, 150, 255), between(rng, 0, 85)
        if rng.random() < dark:
            self.ground, self.ink = self.ink, self.ground
        self.face = np.full((self.height, width), self.ground, np.float32)
        self.slant, self.lettering, self.worn = 0.0, 1.0, False

    def take_liberties(self) -> None:
        """Perhaps slant or shrink the lettering, as where owners have plates made, or wear it."""
        rng = self.rng
        self.slant = between(rng, 0.1, 0.35) if rng.random() < 0.05 else 0.0
        self.lettering = between(rng, 0.55, 0.9) if rng.random() < 0.08 else 1.0
        self.worn = rng.random() < 0.15

    def european(self, rows: int) -> list[Box]:
        """Paint country bands and return the box of each row."""
        rng = self.rng
        left, right = between(rng, 0.02, 0.07), 1 - between(rng, 0.02, 0.07)
        if rng.random() < 0.65:
            band = between(rng, 0.07, 0.1) * (1 + 0.5 * (rows - 1))
            self.fill((0, 0, band, 1 / rows), between(rng, 30, 150))
            self.paint(emblem(rng, 16, 16), (0.15 * band, 0.1 / rows, 0.7 * band, 0.4 / rows), 220)
            code = texts.words(rng, 1)[: pick(rng, [1, 2, 3])].upper()
            self.print(code, (0.15 * band, 0.62 / rows, 0.7 * band, 0.26 / rows), 235)
            left = band + between(rng, 0.01, 0.04)
            if rng.random() < 0.2:
                self.fill((1 - band, 0, band, 1 / rows), between(rng, 30, 150))
                self.print(
                    f"{rng.integers(100):02}",
                    (1 - 0.9 * band, 0.6 / rows, 0.8 * band, 0.25 / rows),
                    235,
                )
                right = 1 - left
        if rows == 1:
            height = between(rng, 0.58, 0.8)
            return [(left, (1 - height) * between(rng, 0.35, 0.6), right - left, height)]
        height, margin = between(rng, 0.33, 0.41), between(rng, 0.05, 0.08)
        top = height * pick(rng, [1, 1, 1, 0.8])
        return [(left, margin, right - left, top), (0.05, 1 - margin - height, 0.9, height)]

    def medium(self) -> Box:
        """Paint a town's name or a country's band, and return the box of the registration."""
        rng = self.rng
        margin, height = between(rng, 0.03, 0.09), between(rng, 0.48, 0.62)
        if rng.random() < 0.3:
            return margin, (0.9 - height) / 2, 1 - 2 * margin, height + 0.1
        shade = self.ink
        if rng.random() < 0.3:
            self.fill((0, 0, 1, 0.24), between(rng, 30, 120))
            shade = 235
        self.print(texts.words(rng, pick(rng, [1, 2])), (0.15, 0.08, 0.7, 0.13), shade)
        return margin, between(rng, 0.28, 0.92 - height), 1 - 2 * margin, height

    def american(self, pictures: Sequence[Image]) -> Box:
        """Paint a state's graphics, name, slogan and stickers; return the registration's box."""
        rng = self.rng
        if pictures and rng.random() < 0.55:
            picture = pick(rng, pictures)
            y, x = (int(rng.random() * side / 2) for side in picture.shape)
            patch = picture[y : y + int(between(rng, 8, 120)), x : x + int(between(rng, 8, 200))]
            cover = cv2.normalize(patch, patch.copy(), 0, between(rng, 40, 170), cv2.NORM_MINMAX)
            self.paint(cover, (0, 0, 1, 1), self.ink)
        if rng.random() < 0.3:
            box = (between(rng, 0, 0.6), between(rng, 0.1, 0.3), between(rng, 0.2, 0.5), 0.6)
            self.paint(emblem(rng, 48, 48), box, self.tint(0.25, 0.7))
        for top in (0.0, 0.8):
            shade = self.tint(0.6, 1)
            if rng.random() < 0.25:
                self.fill((0, top, 1, 0.2), self.tint(0.3, 1))
                shade = self.ground
            if rng.random() < 0.9:
                box = (0.2, top + 0.04, 0.6, between(rng, 0.08, 0.14 if top else 0.2))
                self.print(texts.words(rng, pick(rng, [1, 1, 2, 3])), box, shade)
            for left in (0.03, 0.83):
                if rng.random() < 0.35:
                    self.fill((left, top + 0.03, 0.14, 0.16), between(rng, 0, 255))
                    year = f"{rng.integers(100):02}"
                    self.print(year, (left + 0.02, top + 0.05, 0.1, 0.12), between(rng, 0, 255))
        margin, height = between(rng, 0.025, 0.08), between(rng, 0.4, 0.54)
        return margin, (1 - height) * between(rng, 0.48, 0.6), 1 - 2 * margin, height

    def stamp(self, typeface: Typeface, text: str, box: Box) -> list[tuple[str, Box]]:
        """Emboss one row, centred in its box, and return where each character went."""
        rng = self.rng
        line = set_line(rng, typeface, text, slant=self.slant)
        x, y, room, height = self.pixels(box)
        y, height = y + height * (1 - self.lettering) / 2, height * self.lettering
        width = round(min(room, line.aspect * height * between(rng, 0.8, 1.4) / self.lettering))
        x = round(x + (room - width) * between(rng, 0.35, 0.65))
        if rng.random() < 0.4:
            dx, dy = rng.integers(-2, 3, 2).tolist()
            paint(self.face, line.mask, (x + dx, y + dy, width, height), between(rng, 0, 255))
        mask = line.mask
        if self.worn:  # paint wears off the raised characters, in patches or in flakes
            grain = pick(rng, [3, 5, 12])
            wear = rng.random((len(mask) // grain, mask.shape[1] // grain + 1), np.float32)
            left_on = (cv2.resize(wear, mask.shape[::-1]) * 5 - between(rng, 0, 1.3)).clip(0.15, 1)
            mask = (mask * left_on).astype(np.uint8)
        paint(self.face, mask, (x, y, width, height), self.ink)
        return [
            (character, (x - 0.5 + left * width, y, (right - left) * width, height))
            for character, left, right in line.spans
        ]

    def wear(self) -> None:
        """Add the rim, bolts and dirt."""
        rng = self.rng
        if rng.random() < 0.6:
            inset = pick(rng, [0, 1, 2])
            far = (self.width - 1 - inset, self.height - 1 - inset)
            cv2.rectangle(self.face, (inset, inset), far, self.tint(0.3, 1), pick(rng, [1, 2]))
        if rng.random() < 0.6:
            x, shade = between(rng, 0.18, 0.3), between(rng, 0, 255)
            for y in pick(rng, [(0.11,), (0.11, 0.89), (0.5,)]):
                for across in (x, 1 - x):
                    centre = (int(across * self.width), int(y * self.height))
                    cv2.circle(self.face, centre, pick(rng, [2, 2, 3]), shade, -1)
        for _ in range(pick(rng, [0, 0, 0, 1, 3])):
            box = (rng.random(), rng.random(), between(rng, 0.02, 0.1), between(rng, 0.05, 0.3))
            self.paint(emblem(rng, 12, 12), box, self.tint(0, 0.8))

    def mount(self, rows: list[list[tuple[str, Box]]]) -> RenderedPlate:
        """Put the plate in a holder, which may hide its edges and carry a dealer's name."""
        rng = self.rng
        side = foot = 0
        image = self.face
        if rng.random() < 0.5:
            shade = pick(rng, [between(rng, 0, 70), between(rng, 0, 255)])
            side, foot = int(between(rng, 1, 6)), int(between(rng, 0, 10))
            image = np.full(
                (self.height + 2 * side + foot, self.width + 2 * side), shade, np.float32
            )
            _, y, _, height = rows[-1][0][1]
            lip = (
                int((self.height - y - height) * between(rng, 0, 1.05)) if rng.random() < 0.5 else 0
            )
            image[side : side + self.height - lip, side:-side] = self.face[: self.height - lip]
            dealer = set_line(rng, pick(rng, self.typefaces), texts.words(rng, 2))
            box = (
                0.12 * self.width,
                side + self.height - lip + 2,
                0.8 * self.width,
                foot + lip - 2,
            )
            if box[3] > 3:
                paint(image, dealer.mask, box, 255 - shade)
        moved = [[(c, (x + side, y + side, w, h)) for c, (x, y, w, h) in row] for row in rows]
        corners = box_corners((side - 0.5, side - 0.5, self.width, self.height))
        return RenderedPlate(cv2.convertScaleAbs(image), corners, moved)

    def tint(self, low: float, high: float) -> float:
        """Return a grey between the ground (0) and the ink (1)."""
        return self.ground + (self.ink - self.ground) * between(self.rng, low, high)

    def pixels(self, box: Box) -> Box:
        return box[0] * self.width, box[1] * self.height, box[2] * self.width, box[3] * self.height

    def fill(self, box: Box, shade: float) -> None:
        x, y, width, height = map(round, self.pixels(box))
        self.face[y : y + height, x : x + width] = shade

    def paint(self, mask: Image, box: Box, shade: float) -> None:
        paint(self.face, mask, self.pixels(box), shade)

    def print(self, text: str, box: Box, shade: float) -> None:
        """Centre small print in a box."""
        line = set_line(self.rng, pick(self.rng, self.typefaces), text)
        x, y, room, height = self.pixels(box)
        width = min(room, line.aspect * height * between(self.rng, 0.9, 1.6))
        paint(self.face, line.mask, (x + (room - width) / 2, y, width, height), shade)

"""Typefaces as glyph masks, from the stroke font and from font files."""

import string
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from hdtcore.arrays import Image
from hdtcore.errors import DataError
from hdtcore.learning.chance import Rng, between
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.rendering.strokes import GLYPH_HEIGHT, stroke_glyphs

Typeface = dict[str, Image]
"""A coverage mask, GLYPH_HEIGHT high, for each of A-Z and 0-9 and perhaps a-z."""

FONT_FILES = frozenset(
    """
    RG2014B.ttf RG2014C.ttf RG2014D.ttf RG2014EM.ttf OSP-DIN.ttf osifont.ttf routed-gothic.ttf
    routed-gothic-narrow.ttf BebasNeue-Bold.otf BebasNeue-Regular.otf RobotoCondensed-Bold.ttf
    RobotoCondensed-Medium.ttf RobotoCondensed-Regular.ttf DejaVuSansCondensed-Bold.ttf
    LiberationSans-Bold.ttf LiberationSansNarrow-Bold.ttf LiberationSansNarrow-Regular.ttf
    LiberationSerif-Bold.ttf OCRB.otf allerta_medium.otf B612-Bold.otf
    LeagueMono-CondensedMedium.otf
    NationalPark-Regular.otf OpenSans-CondBold.ttf Play-Bold.ttf PTN77F.ttf Dosis-SemiBold.otf
    LiberationSerif-Regular.ttf DejaVuSerif-Bold.ttf DejaVuSerifCondensed.ttf PTF75F.ttf
    LiberationSans-Regular.ttf LiberationMono-Bold.ttf DejaVuSans-Bold.ttf Play-Regular.ttf
    Roboto-Black.ttf LiberationSerif-BoldItalic.ttf LiberationSans-BoldItalic.ttf
    LiberationSerif-Italic.ttf DejaVuSerif.ttf DejaVuSerifCondensed-Bold.ttf PTF55F.ttf
    RobotoCondensed-BoldItalic.ttf DejaVuSansMono-Bold.ttf OpenSans-ExtraBold.ttf Roboto-Light.ttf
    RG2014E.ttf routed-gothic-wide.ttf LiberationMono-Regular.ttf B612Mono-Bold.otf
    """.split()  # noqa: SIM905
)
"""The free fonts that resemble plates' own. docs/training.md names their Debian packages."""


def find_fonts(folder: Path) -> list[Path]:
    """Return those of FONT_FILES that lie anywhere under a folder."""
    found = {path.name: path for path in sorted(folder.rglob("*.?tf")) if path.name in FONT_FILES}
    return [found[name] for name in sorted(found)]


def make_typefaces(rng: Rng, fonts: Sequence[Path] = (), *, stroked: int = 240) -> list[Typeface]:
    """Return `stroked` styles of the stroke font, and four of each font file."""
    typefaces = [stroke_glyphs(rng) for _ in range(stroked)]
    for path in fonts:
        typefaces += [_font_glyphs(rng, path, one_width=style % 2 == 0) for style in range(4)]
    return typefaces


def with_bare_one(typeface: Typeface, *, margin: int = 0) -> Typeface:
    """Return a typeface whose 1 is a bare stroke, which only its place tells from an I."""
    stem = int(np.count_nonzero(typeface["T"][2 * GLYPH_HEIGHT // 3] > 127))
    stroke = np.full((GLYPH_HEIGHT, max(3, stem)), 255, np.uint8)
    return typeface | {"1": np.pad(stroke, ((0, 0), (margin, margin)))}


def _font_glyphs(rng: Rng, path: Path, *, one_width: bool) -> Typeface:
    try:
        font = ImageFont.truetype(path, 128)
    except OSError as error:
        raise DataError(f"{path}: not a font: {error}") from error
    weight = int(between(rng, 0, 3.5))
    _, top, _, bottom = font.getbbox("H", stroke_width=weight)
    glyphs = {}
    for character in ALPHABET + string.ascii_lowercase:
        left, high, right, low = font.getbbox(character, stroke_width=weight)
        if character not in "JQ":  # their tails are squeezed in; small letters' are cut off
            high, low = top - 1, bottom + 1
        canvas = PIL.Image.new("L", (int(right - left) + 2, int(low - high)))
        ImageDraw.Draw(canvas).text((1 - left, -high), character, 255, font, stroke_width=weight)
        mask = np.asarray(canvas)
        x, _, width, _ = cv2.boundingRect(mask)
        size = (max(3, round(width * GLYPH_HEIGHT / len(mask))), GLYPH_HEIGHT)
        glyphs[character] = cv2.resize(mask[:, x : x + width], size, interpolation=cv2.INTER_AREA)
    if rng.random() < 0.4:
        glyphs = with_bare_one(glyphs)
    if one_width:
        pitch = glyphs["H"].shape[1]
        for character in ALPHABET:
            glyph = glyphs[character]
            spare = pitch - glyph.shape[1]
            glyphs[character] = (
                np.pad(glyph, ((0, 0), (spare // 2, spare // 2)))
                if character in "1I" and spare > 0
                else cv2.resize(glyph, (pitch, GLYPH_HEIGHT), interpolation=cv2.INTER_AREA)
            )
    return glyphs

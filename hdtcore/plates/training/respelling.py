"""Real plates with new texts, made by moving photographed characters between plates that match.

The filters soon know a few thousand plates by heart, and then learn nothing more from them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image, Integers
from hdtcore.features.warping import cut
from hdtcore.geometry import Box, box_corners, homography, side_lengths, transform
from hdtcore.learning.chance import Rng, pick
from hdtcore.plates.reader import Reader
from hdtcore.plates.strips import COLUMNS, ONE_ROW_SPAN, UNIT_SQUARE, row_corners, row_of
from hdtcore.plates.training.corpus import RealPlate

_WIDTH, _HEIGHT = 160, 40  # of a row's strip, within its picture
_SIDE, _TOP = 16, 8  # the margins, which leave room to misplace the corners
_MIDDLE = slice(_TOP + _HEIGHT // 3, _TOP + 2 * _HEIGHT // 3)
_BAND = slice(_TOP, _TOP + _HEIGHT)
_SLACK = 3  # pixels by which a cut may move to miss the ink
_DONORS = 24


@dataclass(frozen=True, slots=True)
class Row:
    """A row of a real plate, straightened and cut into characters.

    Attributes:
        picture: Its strip, with margins.
        text: Its characters.
        spans: For each, its first pixel and the one after its last.
        size: The width and height that the picture had in the photograph.
    """

    picture: Image
    text: str
    spans: list[tuple[int, int]]
    size: tuple[float, float]


def _cut_rows(plate: RealPlate, reader: Reader) -> list[Row]:
    """Return those rows of a plate with text in which the reader can place every character."""
    assert plate.text is not None
    assert plate.rows is not None
    corners = box_corners(plate.box) if plate.corners is None else plate.corners
    look = reader.look(plate.image, row_corners(corners, plate.rows))
    tiling = look.sums.tiling(plate.text)
    # A label that the picture contradicts is wrong, or its characters are out of sight.
    if tiling is None or tiling.score < look.best.score - 4:
        return []
    margins = box_corners((-_SIDE, -_TOP, _WIDTH + 2 * _SIDE, _HEIGHT + 2 * _TOP))
    rows = []
    for index, strip in enumerate(look.strips):
        own = [at for at, span in enumerate(tiling.segments[:, 1:]) if row_of(*span) == index]
        if len(own) > 1:
            around = transform(homography(UNIT_SQUARE, strip), margins / (_WIDTH, _HEIGHT))
            picture = cut(plate.image, around, _WIDTH + 2 * _SIDE, _HEIGHT + 2 * _TOP)
            edges = (tiling.segments[own, 1:] - index * COLUMNS) * _WIDTH / COLUMNS + _SIDE
            text = plate.text[own[0] : own[-1] + 1]
            rows.append(Row(picture, text, _spans(picture, edges), side_lengths(around)))
    return [row for row in rows if all(right - left > 4 for left, right in row.spans)]


def _spans(picture: Image, edges: Floats) -> list[tuple[int, int]]:
    """Move each character's (left, right) edges to the nearest bare ground."""
    middles = edges.mean(1)
    pitch = np.median(np.diff(middles))
    reach = np.maximum((edges[:, 1] - edges[:, 0]) / 2, 0.42 * pitch)
    cuts = np.column_stack([middles - reach, middles + reach])
    close = cuts[1:, 0] - cuts[:-1, 1] < 0.4 * pitch
    cuts[1:, 0][close] = cuts[:-1, 1][close] = ((cuts[1:, 0] + cuts[:-1, 1]) / 2)[close]
    choices = cuts.round().astype(int).reshape(-1, 1) + np.arange(-_SLACK, _SLACK + 1)
    choices = choices.clip(0, picture.shape[1] - 1)
    band = picture[_MIDDLE].astype(np.float32)
    # Near a cut, the plainest column is bare ground more often than it is a stem.
    ground = np.median(band.mean(0)[_least(band.std(0), choices)])
    moved = np.maximum.accumulate(_least(np.abs(band - ground).mean(0), choices)).reshape(-1, 2)
    return [(left, right) for left, right in moved.tolist()]


def _least(values: Floats, choices: Integers) -> Integers:
    """Return, from each row of indices, the one with the least value."""
    return np.take_along_axis(choices, values[choices].argmin(1, keepdims=True), 1).ravel()


class Respeller:
    """Gives a row other characters of the same kinds: its own, or those of rows that look alike."""

    def __init__(self, plates: list[RealPlate], reader: Reader) -> None:
        found = [(row, plate.rows) for plate in plates for row in _cut_rows(plate, reader)]
        self.rows = [row for row, _ in found]
        # The rows of two-row plates are short and much alike.
        self._hosts = [i for i, (_, rows) in enumerate(found) for _ in range(3 if rows == 1 else 1)]
        appearances = np.array([_appearance(row) for row in self.rows], np.float32)
        self._donors = [
            np.square(appearances - own).sum(1).argsort()[:_DONORS].tolist() for own in appearances
        ]

    def draw(self, rng: Rng) -> RealPlate:
        """Return a one-row plate that was never photographed, in a layout that was."""
        index = pick(rng, self._hosts)
        host = self.rows[index]
        donors = [host] + [self.rows[pick(rng, self._donors[index])] for _ in range(2)]
        pictures = [_toned(donor, host) for donor in donors]
        stock = [
            (character, picture[:, left:right])
            for donor, picture in zip(donors, pictures, strict=True)
            for character, (left, right) in zip(donor.text, donor.spans, strict=True)
        ]
        picture, text = host.picture.copy(), ""
        for character, (left, right) in zip(host.text, host.spans, strict=True):
            if rng.random() >= 0.7:
                text += character
                continue
            fitting = [
                (other, glyph)
                for other, glyph in stock
                if other.isdigit() == character.isdigit()
                and 0.75 < glyph.shape[1] / (right - left) < 1.33
            ]
            other, glyph = pick(rng, fitting)
            picture[_BAND, left:right] = cv2.resize(glyph, (right - left, _HEIGHT))
            text += other
        width, height = (max(8, round(side)) for side in host.size)
        picture = cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
        return RealPlate(picture, _inner_box(width, height), text, 1)


def _text_area(row: Row) -> Floats:
    return row.picture[_BAND, row.spans[0][0] : row.spans[-1][1]].astype(np.float32)


def _appearance(row: Row) -> Floats:
    """Describe where a row's ink lies from top to bottom, and its characters' pitch."""
    area = _text_area(row)
    area = (area - area[_HEIGHT // 3 : -_HEIGHT // 3].mean()) / (area.std() + 1)
    pitch = np.log(area.shape[1] / len(row.text))
    return np.concatenate([area.mean(1), 2 * area.std(1), [6 * pitch]])


def _toned(donor: Row, host: Row) -> Image:
    """Return a donor's picture, as high as its strip, with the host's shades and contrast."""
    own, wanted = _text_area(donor), _text_area(host)
    own_shades, shades = own.mean(1, keepdims=True), wanted.mean(1, keepdims=True)
    gain = (wanted - shades).std() / ((own - own_shades).std() + 1e-3)
    toned: Floats = (donor.picture[_BAND] - own_shades) * gain + shades
    return toned.clip(0, 255).astype(np.uint8)


def _inner_box(width: int, height: int) -> Box:
    """Return where the plate would lie in a row's picture of this size, if it had only that row."""
    inner_width = width * _WIDTH / (_WIDTH + 2 * _SIDE) / ONE_ROW_SPAN
    inner_height = height * _HEIGHT / (_HEIGHT + 2 * _TOP) / ONE_ROW_SPAN
    return (width - 1 - inner_width) / 2, (height - 1 - inner_height) / 2, inner_width, inner_height

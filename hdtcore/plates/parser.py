"""The plate parser: open windows, compose an outline in each, read it, and decide."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import Box, bounding_box, containment, image_corners, overlap, side_lengths
from hdtcore.hdt.windows import distinct, open_windows
from hdtcore.images import to_grey
from hdtcore.learning.logistic import chance
from hdtcore.parsers import Hints
from hdtcore.plates import channels
from hdtcore.plates.alphabet import fold
from hdtcore.plates.cues import gather_cues
from hdtcore.plates.finds import Find
from hdtcore.plates.formats import Format, format_of
from hdtcore.plates.looks import Look
from hdtcore.plates.model import PlateModel
from hdtcore.plates.outline import Outline, Outliner
from hdtcore.plates.reader import Read, Reader, combine
from hdtcore.plates.wholeness import is_whole, side_odds, warm_up_signs
from hdtcore.plates.windows import PlateWindow, plate_size
from hdtcore.results import Plate, Reading

MAX_WINDOWS = 128
"""The most windows composed in one frame, which bounds the time that clutter can take."""

_ROOT_THRESHOLD = -1.0
_STRONG_WINDOW = 2.5
_WINDOW_THRESHOLD = 0.0
_ROWS_IN_DOUBT = 2.5
_SMALLEST_PLATE = 28.0
_MIN_PRESENCE = 0.8
_MIN_CONFIDENCE, _MIN_CROP_CONFIDENCE = 0.1, 0.001
_WIDEST_TWO_ROWS = 1.6
_MOST_WHEN_CUT = 0.5
_MOST_BY_FORMAT = 0.7  # Every frame gets the same prior, so even fused frames must stay unsure.


class Outlined(NamedTuple):
    """An outline, its corners in the frame, and the maps of its window."""

    outline: Outline
    corners: Floats
    maps: Floats | None = None


class PlateParser:
    """Finds and reads number plates. See `hdtcore.Parser`."""

    kind = "plates"

    def __init__(self, model: PlateModel) -> None:
        self._model = model
        self._root, self._parts = FilterBank(model.root), FilterBank(model.parts)
        self.outliner = Outliner(model.hdt_weights)
        self._reader = Reader(model.reader, model.templates)

    def parse(self, image: Image, hints: Hints | None = None) -> list[Plate]:
        """Return the plates in a uint8 BGR or grey image, best first."""
        image, hints = to_grey(image), hints or Hints()
        likely = [
            self._plate(find, hints.formats, presence, whole=is_whole(image, find, hints.formats))
            for find in self.finds(image, hints)
            if (presence := self._presence(find)) >= _MIN_PRESENCE
        ]
        plates: list[Plate] = []
        for plate in sorted(likely, key=lambda plate: -plate.confidence):
            apart = all(containment(plate.box, other.box) < 0.5 for other in plates)
            if apart and plate.confidence >= _MIN_CONFIDENCE:
                plates.append(plate)
        return plates

    def parse_crop(self, image: Image, *, formats: tuple[Format, ...] = ()) -> list[Plate]:
        """Return the best reading of an image that is a plate, or nothing if it has no text."""
        image = to_grey(image)
        whole = image_corners(image.shape)
        rows = 1 if image.shape[1] > _WIDEST_TWO_ROWS * image.shape[0] else 2
        # A tight crop shows no outline, but then the picture's own corners are the plate's.
        bare = Outlined(Outline(whole, rows, score=0, root=0, two_rows=0, missing=0), whole)
        glance = self._reader.glance(image, whole, rows)
        if glance.is_clear:
            return [self._plate(_find(image, bare, glance), formats, 1.0, whole=True)]

        window = PlateWindow.around(whole)
        outlined = self._outline(image, window, *self._maps(image, [window]))
        finds = self._read(image, outlined, glance.looks) if outlined else []
        if not finds:
            glances = (glance, self._reader.glance(image, whole, 3 - rows))
            if legible := [own for own in glances if own.candidates[0].text]:
                likelier = max(legible, key=lambda own: own.likeness)
                read = self._reader.settle(image, likelier)
                finds = [_find(image, bare, read)] if read.candidates[0].text else []
        plates = (
            self._plate(find, formats, self._presence(find), whole=not find.cues.at_edge)
            for find in finds
        )
        best = max(plates, key=lambda plate: plate.confidence, default=None)
        return [best] if best and best.confidence >= _MIN_CROP_CONFIDENCE else []

    def warm_up(self) -> None:
        """Run every kernel once."""
        blank = np.zeros(PlateWindow.SHAPE, np.uint8)
        self.parse(blank)
        maps = np.zeros_like(self._parts(blank[None])[0])
        self.outliner(maps)
        cv2.putText(blank, "AB123", (4, 44), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2)
        read = self._reader.glance(blank, image_corners(blank.shape), 1)
        combine(read.looks, (Format("any", "?{1,9}"),))
        read.looks[0].sums.marginals()
        warm_up_signs(maps, blank)

    def finds(self, image: Image, hints: Hints) -> list[Find]:
        """Return everything in a grey image that was worth reading, before any is refused."""
        windows = [PlateWindow.around(np.array(corners)) for corners in hints.expected]
        windows += open_windows(
            PlateWindow, self._root, image, hints.regions, threshold=_ROOT_THRESHOLD
        )
        windows = distinct(windows, limit=MAX_WINDOWS)
        finds: list[Find] = []
        boxes: list[Box] = []
        # A plate also opens weaker windows, at other sizes and on parts of its text. So the strong
        # ones go first, and what they find rules out others.
        for strong in (True, False):
            batch = [
                window
                for window in windows
                if (window.score > _STRONG_WINDOW) == strong
                and not any(find.explains(window) for find in finds)
            ]
            for window, maps in zip(batch, self._maps(image, batch), strict=True):
                explained = any(find.explains(window) for find in finds)
                outlined = None if explained else self._outline(image, window, maps)
                if outlined and _is_worth_reading(outlined.outline, outlined.corners, boxes):
                    boxes.append(bounding_box(outlined.corners))
                    finds += self._read(image, outlined)
        return finds

    def _maps(self, image: Image, windows: list[PlateWindow]) -> Iterable[Floats]:
        return (
            self._parts(np.array([window.pixels(image) for window in windows])) if windows else ()
        )

    def _outline(self, image: Image, window: PlateWindow, maps: Floats) -> Outlined | None:
        """Return the outline in a window, and its corners in the frame."""
        outlined = self._compose(window, maps)
        if outlined is None:
            return None
        better = PlateWindow.around(outlined.corners)
        shift = abs(complex(better.x - window.x, better.y - window.y)) / better.size
        if shift < 0.12 and 0.85 < better.size / window.size < 1.18:
            return outlined
        # The filters are most exact on a centred plate, so a poor window is opened again.
        return self._compose(better, *self._maps(image, [better])) or outlined

    def _compose(self, window: PlateWindow, maps: Floats) -> Outlined | None:
        outline = self.outliner(maps) if maps[channels.PLATE].max() > _WINDOW_THRESHOLD else None
        if outline is None or not _is_plate_shaped(outline.corners):
            return None
        return Outlined(outline, window.to_frame(outline.corners), maps)

    def _read(self, image: Image, outlined: Outlined, others: Sequence[Look] = ()) -> list[Find]:
        outline, reader = outlined.outline, self._reader
        layouts = (1, 2) if abs(outline.two_rows) < _ROWS_IN_DOUBT else (outline.rows,)
        glances = (reader.glance(image, outlined.corners, rows) for rows in layouts)
        reads = (reader.settle(image, glance, others) for glance in glances)
        return [_find(image, outlined, read) for read in reads if read.candidates[0].text]

    def _presence(self, find: Find) -> float:
        return chance(self._model.presence, find.cues)

    def _weigh(
        self, find: Find, formats: tuple[Format, ...], presence: float
    ) -> tuple[Read, float]:
        """Return a find's read under some formats, and the chance that its best text is right."""
        unaided = presence * chance(self._model.correctness, find.cues)
        if not formats:
            return find.read, unaided
        read = combine(find.read.looks, formats)
        text = read.candidates[0].text
        share = sum(each.confidence for each in read.candidates if fold(each.text) == fold(text))
        aided = presence * chance(
            self._model.correctness, find.cues.with_text(Reading(text, share))
        )
        # A foreign plate one character off looks just like a misread local one, so formats may
        # choose a text, or cast doubt on it, but only the picture makes it sure.
        agreed = fold(text) == fold(find.read.candidates[0].text)
        return read, min(aided, max(_MOST_BY_FORMAT, unaided if agreed else 0.0))

    def _plate(
        self, find: Find, formats: tuple[Format, ...], presence: float, *, whole: bool
    ) -> Plate:
        read, confidence = self._weigh(find, formats, presence)
        best, *rivals = read.candidates
        if not whole:  # however clear the rest is, nothing shows what is missing
            confidence *= _MOST_WHEN_CUT
        # Rivals keep their odds against the best, within the probability that it leaves them.
        scale = min(confidence / best.confidence, (1 - confidence) / max(1 - best.confidence, 1e-9))
        candidates = [Reading(best.text, confidence)]
        candidates += [
            Reading(rival.text, rival.confidence * scale) for rival in rivals if rival.text
        ]
        top_left, top_right, bottom_right, bottom_left = map(
            tuple, find.corners.astype(float).round(2).tolist()
        )
        x, y, width, height = (round(side, 2) for side in find.box)
        return Plate(
            text=best.text,
            confidence=round(confidence, 4),
            box=(x, y, width, height),
            corners=(top_left, top_right, bottom_right, bottom_left),
            rows=find.rows,
            characters=_rounded(read.characters),
            candidates=_rounded(candidates),
            format=format_of(best.text, formats),
            whole=whole,
        )


def _find(image: Image, outlined: Outlined, read: Read) -> Find:
    outline, corners, maps = outlined
    cues = gather_cues(outline, corners, read, image.shape)
    sides = () if maps is None else side_odds(maps, outline.corners)
    return Find(corners, len(read.looks[0].strips), read, cues, sides)


def _is_worth_reading(outline: Outline, corners: Floats, already_read: list[Box]) -> bool:
    box = bounding_box(corners)
    new = all(overlap(box, other) < 0.7 for other in already_read)
    return new and outline.root > _WINDOW_THRESHOLD and plate_size(corners) >= _SMALLEST_PLATE


def _is_plate_shaped(corners: Floats) -> bool:
    """Say whether corners run clockwise round a convex shape that can be rectified."""
    points = corners.astype(np.float32)
    convex = cv2.isContourConvex(points) and cv2.contourArea(points, oriented=True) > 0
    return convex and min(side_lengths(corners)) > 4


def _rounded(readings: list[Reading]) -> tuple[Reading, ...]:
    return tuple(Reading(reading.text, round(reading.confidence, 4)) for reading in readings)

"""The face parser: open windows, compose a face in each, align it, and decide."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Image
from hdtcore.faces.aligner import Aligned, Aligner
from hdtcore.faces.finder import Finder, Sketch
from hdtcore.faces.markup import VIEWS
from hdtcore.faces.measures import describe
from hdtcore.faces.model import Cues, FaceModel
from hdtcore.faces.windows import FaceCrop, FaceWindow
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import image_corners
from hdtcore.hdt.windows import distinct, open_windows
from hdtcore.images import to_grey
from hdtcore.learning.logistic import chance, sigmoid
from hdtcore.parsers import Hints
from hdtcore.results import Face

MAX_WINDOWS = 1024
"""The most windows composed in one frame, which bounds the time that clutter can take."""

# A window is faint, weak, strong or sure by its root's score. Faces come in groups of about one
# size, so a faint one is opened only in such company, where the later thresholds are lower too.
# Beside faces of another size, it must be strong.
_TIERS = (-2.1, -1.1, 0.7, 3.0)
_WINDOW_THRESHOLD, _LENIENT_THRESHOLD = 0.0, -2.5
_MIN_CONFIDENCE, _LENIENT_CONFIDENCE = 0.8, 0.5
_PLAINLY_PRESENT, _SUREST = 6.0, 8.0
_SMALLEST_FACE = 12.0


@dataclass(frozen=True, slots=True)
class Find:
    """Something composed and aligned, which may or may not be a face."""

    aligned: Aligned
    cues: Cues


class _Chosen(NamedTuple):
    """What was taken for a face, and the chance that it is one."""

    aligned: Aligned
    confidence: float


class FaceParser:
    """Finds and aligns faces. See `hdtcore.Parser`."""

    kind = "faces"

    def __init__(self, model: FaceModel) -> None:
        self._model = model
        self._root, self._parts = FilterBank(model.root), FilterBank(model.parts)
        self.finder = Finder(model.layouts, model.hdt_weights)
        self.aligner = Aligner(model.landmarks, model.trees, model.tree_weights, model.habits)

    def parse(self, image: Image, hints: Hints | None = None) -> list[Face]:
        """Return the faces in a uint8 BGR or grey image, best first."""
        image = to_grey(image)
        followed, new = self._choose(image, hints or Hints())
        # Only a new face is polished: it would treble the cost of following one.
        chosen = followed + [self._polished(image, own) for own in new]
        return [_described(image, own) for own in sorted(chosen, key=_doubt)]

    def parse_crop(self, image: Image) -> list[Face]:
        """Return the face that fills an image, or nothing if there is none."""
        image = to_grey(image)
        a, b, c, d = map(tuple, image_corners(image.shape).tolist())
        followed, new = self._choose(image, Hints(expected=((a, b, c, d),)))
        largest = sorted(followed + new, key=lambda own: -own.aligned.crop.size)[:1]
        return [_described(image, self._polished(image, own)) for own in largest]

    def warm_up(self) -> None:
        """Run every kernel once."""
        blank = np.zeros(FaceCrop.SHAPE, np.uint8)
        self.parse(blank)
        window = FaceWindow(0, 0, FaceWindow.OBJECT_SIZE)
        self.finder(window, np.zeros_like(self._parts(window.pixels(blank)[None])[0]), threshold=-1)
        self.aligner.warm_up()

    def finds(self, image: Image, hints: Hints, taken: list[FaceWindow]) -> Iterator[Find]:
        """Yield what is worth aligning in a grey image, likeliest first, before any is refused.

        Places that `taken` holds by then are passed over, so a caller may add to it meanwhile.
        """
        if hints.regions == ():
            return
        windows = open_windows(FaceWindow, self._root, image, hints.regions, threshold=_TIERS[0])
        windows = distinct(windows, limit=MAX_WINDOWS)
        for sketch in self._sketches(image, windows, taken):
            if any(map(sketch.crop.repeats, taken)):
                continue
            (aligned,) = self.aligner(image, [sketch.crop], enough=_PLAINLY_PRESENT)
            if aligned and not (
                _swelled(sketch.crop, aligned) and any(map(aligned.crop.touches, taken))
            ):
                yield Find(aligned, _cues(sketch, aligned))

    def _choose(self, image: Image, hints: Hints) -> tuple[list[_Chosen], list[_Chosen]]:
        """Return the expected faces that are still there, and the new ones."""
        taken: list[FaceWindow] = []

        def takes_a_place(chosen: _Chosen) -> bool:
            crop = chosen.aligned.crop
            if free := _is_in_frame(crop, image) and not any(map(crop.repeats, taken)):
                taken.append(crop)
            return free

        crops, doubting = list(map(FaceCrop.of, hints.expected)), hints.regions is None
        seen = (
            self._follow(image, crop, aligned, doubting)
            for crop, aligned in zip(crops, self.aligner(image, crops), strict=True)
        )
        followed, new = list(filter(takes_a_place, sorted(filter(None, seen), key=_doubt))), []
        for find in self.finds(image, hints, taken):
            chosen = _Chosen(find.aligned, chance(self._model.presence, find.cues))
            lenient = _in_company(find.aligned.crop, taken)
            least = _LENIENT_CONFIDENCE if lenient else _MIN_CONFIDENCE
            if chosen.confidence >= least and takes_a_place(chosen):
                new.append(chosen)
        return followed, new

    def _polished(self, image: Image, chosen: _Chosen) -> _Chosen:
        return _Chosen(self.aligner.polish(image, chosen.aligned), chosen.confidence)

    def _sketches(
        self, image: Image, windows: list[FaceWindow], taken: Sequence[FaceWindow]
    ) -> Iterator[Sketch]:
        """Compose the windows that no face explains: the strong ones first, which explain many."""

        def is_open(window: FaceWindow) -> bool:
            least = _TIERS[2] if taken else _TIERS[1]
            worthy = window.score > least or _in_company(window, taken)
            return worthy and not any(face.explains(window) for face in taken)

        for _, tier in itertools.groupby(
            windows, lambda window: bisect.bisect(_TIERS, window.score)
        ):
            if batch := list(filter(is_open, tier)):
                stack = self._parts(np.array([window.pixels(image) for window in batch]))
                for window, maps in zip(batch, stack, strict=True):
                    least = _LENIENT_THRESHOLD if _in_company(window, taken) else _WINDOW_THRESHOLD
                    if is_open(window) and (sketch := self.finder(window, maps, threshold=least)):
                        yield sketch

    def _follow(
        self, image: Image, crop: FaceCrop, aligned: Aligned | None, doubting: bool
    ) -> _Chosen | None:
        """Decide on a tracked face, given what the head made of the crop at its last pose.

        The head alone follows a plain face. A doubtful one must compose too, as must all of them
        at each full search, so that no track can settle on the background.
        """
        if aligned and _swelled(crop, aligned):
            return None
        if aligned and aligned.presence > _PLAINLY_PRESENT and not doubting:
            return _Chosen(aligned, float(sigmoid(min(aligned.presence, _SUREST))))
        place = aligned.crop if aligned else crop
        window = FaceWindow(place.x, place.y, place.size, place.angle)
        maps = self._parts(window.pixels(image)[None])[0]
        sketch = self.finder(window, maps, threshold=_LENIENT_THRESHOLD)
        if sketch and not aligned:  # it may have moved further than the head sees
            (aligned,) = self.aligner(image, [sketch.crop])
        if not (sketch and aligned):
            return None
        confidence = chance(self._model.presence, _cues(sketch, aligned))
        return _Chosen(aligned, confidence) if confidence >= _LENIENT_CONFIDENCE else None


def _doubt(chosen: _Chosen) -> float:
    return 1 - chosen.confidence


def _described(image: Image, chosen: _Chosen) -> Face:
    aligned = chosen.aligned
    return describe(
        aligned.points,
        aligned.rotation,
        (image.shape[1], image.shape[0]),
        confidence=chosen.confidence,
        visible=tuple(aligned.visible.tolist()),
        view=VIEWS[aligned.view],
    )


def _in_company(window: FaceWindow, faces: Sequence[FaceWindow]) -> bool:
    return any(0.55 < window.size / face.size < 1.8 for face in faces)


def _swelled(crop: FaceCrop, aligned: Aligned) -> bool:
    """Say whether the points outgrew their crop, as they do when two faces overlap in it."""
    return aligned.crop.size > 1.2 * crop.size


def _cues(sketch: Sketch, aligned: Aligned) -> Cues:
    return Cues(1.0, min(sketch.root, _SUREST), sketch.score / 10, min(aligned.presence, _SUREST))


def _is_in_frame(crop: FaceCrop, image: Image) -> bool:
    height, width = image.shape
    return 0 <= crop.x < width and 0 <= crop.y < height and crop.size >= _SMALLEST_FACE

"""Training strips for the reader: real plates, rendered plates, and things that are neither."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image, Integers
from hdtcore.features.warping import cut
from hdtcore.geometry import (
    box_corners,
    grow,
    homography,
    image_corners,
    side_lengths,
    transform,
)
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.plates.reader import Reader
from hdtcore.plates.rendering.decoys import paint_decoy
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.rendering.typefaces import Typeface
from hdtcore.plates.strips import (
    rectify,
)
from hdtcore.plates.training.aiming import aim_at, column_labels, misplace
from hdtcore.plates.training.corpus import Fold, RealPlate
from hdtcore.plates.training.respelling import Respeller


@dataclass(frozen=True, slots=True)
class StripSample:
    """One strip for each row. `text` is None for a decoy; the rest is known for renderings.

    Attributes:
        labels: For each column, its character, GAP or UNLABELLED.
        places: For each column, the `looks.PLACE` of the nearest character.
    """

    strips: Image
    text: str | None
    labels: Integers | None = None
    places: Floats | None = None


class StripSampler:
    """Draws strips as the parser would cut them, with its errors in the corners."""

    def __init__(self, fold: Fold, typefaces: list[Typeface], reader: Reader | None = None) -> None:
        """With a `reader` to place their characters, real plates are also given new texts."""
        self.typefaces, self.negatives = typefaces, fold.negatives
        self.pictures = fold.negatives + [scene.image for scene in fold.scenes]
        plates = fold.crops + [plate for plate in fold.scene_plates if plate.text and plate.rows]
        # A two-row plate costs twice as much to train on, so it is drawn less often.
        self.plates = [plate for plate in plates for _ in range(3 if plate.rows == 1 else 1)]
        self._respeller = Respeller(plates, reader) if reader else None

    def draw(self, rng: Rng) -> StripSample:
        """Return a sample from the training mix."""
        kind = rng.random()
        if kind < 0.34 and self._respeller and self._respeller.rows:
            return self.real(rng, self._respeller.draw(rng))
        if kind < 0.52:
            return self.real(rng, pick(rng, self.plates))
        return self.rendered(rng) if kind < 0.93 else self.decoy(rng)

    def real(self, rng: Rng, plate: RealPlate) -> StripSample:
        """Return a photographed plate, disturbed."""
        assert plate.rows is not None
        if plate.corners is not None and rng.random() < 0.7:
            corners = misplace(rng, plate.corners, 1.0)
        else:
            corners = misplace(rng, box_corners(plate.box), 0.8)
        width, _ = side_lengths(corners)
        shrunk = min(width, log_between(rng, 54, 170) * (1 if plate.rows == 1 else 0.7))
        view, corners = self._photograph(rng, plate.image, corners, shrunk, backdrop=False)
        if rng.random() < 0.5:
            view = _reshape(rng, view)
        if rng.random() < 0.2:
            view = _print_over(rng, view, pick(rng, self.pictures))
        if rng.random() < 0.7:
            view = _light(rng, view)
        if rng.random() < 0.7:
            view = camera.degrade(rng, view, strength=0.65)
        if rng.random() < 0.08:
            view = 255 - view
        return StripSample(rectify(view, corners, plate.rows), plate.text)

    def rendered(self, rng: Rng) -> StripSample:
        """Return a rendered plate, with the character that covers each column."""
        plate = render_plate(rng, self.typefaces, pictures=self.pictures)
        aim = aim_at(rng, plate)
        width = log_between(rng, 46, 150) * (1 if len(plate.rows) == 1 else 0.8)
        view, corners = self._photograph(rng, plate.image, aim, width, backdrop=True)
        view = camera.degrade(rng, _light(rng, view), strength=min(1.0, width / 90))
        strips = rectify(view, corners, len(plate.rows))
        return StripSample(strips, plate.text, *column_labels(plate, aim))

    def decoy(self, rng: Rng) -> StripSample:
        """Return scenery, other lettering, or a plate cut into the wrong number of rows."""
        view = camera.random_patch(rng, pick(rng, self.negatives), 160, 64)
        corners, rows, kind = image_corners(view.shape), 1, rng.random()
        if kind < 0.25:
            plate = pick(rng, self.plates)
            view, corners, rows = plate.image, box_corners(plate.box), 2 if plate.rows == 1 else 1
        elif kind < 0.65:
            height = between(rng, 12, 24)
            x, y, width, _ = paint_decoy(rng, self.typefaces, view, (80, 32), height)
            box = (max(x, 0.0), y, min(width, 160.0), height)
            corners = box_corners(grow(box, between(rng, 0, 10), height * between(rng, 0.1, 0.6)))
        view = camera.degrade(rng, _light(rng, view), strength=0.8)
        return StripSample(rectify(view, misplace(rng, corners, 1.0), rows), None)

    def _photograph(
        self, rng: Rng, image: Image, corners: Floats, width: float, *, backdrop: bool
    ) -> tuple[Image, Floats]:
        """Return a small picture with the quadrilateral `width` pixels wide, and its corners."""
        source_width, source_height = side_lengths(corners)
        height = max(10.0, width * source_height / source_width * log_between(rng, 0.85, 1.3))
        target = box_corners((0.06 * width, 0.08 * height, width, height))
        size = (int(width * 1.12) + 1, int(height * 1.16) + 1)
        if backdrop:
            view = camera.random_patch(rng, pick(rng, self.pictures), *size)
            camera.paste(view, image, corners, target)
            return view, target
        around = transform(homography(target, corners), image_corners(size[::-1]))
        return cut(image, around, *size), target


def _light(rng: Rng, view: Image) -> Image:
    view = camera.relight(rng, view)
    return camera.underexpose(rng, view) if rng.random() < 0.15 else view


def _reshape(rng: Rng, view: Image) -> Image:
    """Bend a photographed plate and make its strokes bolder or finer, towards other typefaces."""
    height, width = view.shape
    moves = rng.normal(0, 0.008 * width, (3, 7, 2)).astype(np.float32)
    places = np.indices((width, height), np.float32).T + cv2.resize(moves, (width, height))
    view = cv2.remap(view, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    spread = pick(rng, [cv2.erode, cv2.dilate])(view, cross)
    share = rng.random() * min(1.0, width / 170) ** 2
    return cv2.addWeighted(view, 1 - share, spread, share, 0)


def _print_over(rng: Rng, view: Image, picture: Image) -> Image:
    """Add a faint picture, as graphics, dirt and reflections do."""
    patch = camera.random_patch(rng, picture, *view.shape[::-1])
    gain = between(rng, 0.2, 0.7) * float(view.std() / (patch.std() + 4))
    return cv2.addWeighted(view, 1, patch, gain, -gain * float(patch.mean()))

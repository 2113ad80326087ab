"""Training strips for the reader: real plates, rendered plates, and things that are neither."""

from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Image, Integers
from hdtcore.features.warping import cut
from hdtcore.geometry import box_corners, grow, homography, image_corners, side_lengths, transform
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.rendering.decoys import paint_decoy
from hdtcore.plates.rendering.designs import RenderedPlate, render_plate
from hdtcore.plates.rendering.typefaces import Typeface
from hdtcore.plates.strips import COLUMNS, UNIT_SQUARE, rectify, row_corners
from hdtcore.plates.tiling import GAP, UNLABELLED
from hdtcore.plates.training.corpus import Fold, RealPlate

_OUTWARDS = 2 * UNIT_SQUARE - 1


@dataclass(frozen=True, slots=True)
class StripSample:
    """One strip for each row. `text` is None for a decoy; `labels` are known for renderings."""

    strips: Image
    text: str | None
    labels: Integers | None = None


class StripSampler:
    """Draws strips as the parser would cut them, with its errors in the corners."""

    def __init__(self, fold: Fold, typefaces: list[Typeface]) -> None:
        self.typefaces, self.negatives = typefaces, fold.negatives
        self.pictures = fold.negatives + [scene.image for scene in fold.scenes]
        plates = fold.crops + [plate for plate in fold.scene_plates if plate.text and plate.rows]
        # A two-row plate costs twice as much to train on, so it is drawn less often.
        self.plates = [plate for plate in plates for _ in range(3 if plate.rows == 1 else 1)]

    def draw(self, rng: Rng) -> StripSample:
        """Return a sample from the training mix."""
        kind = rng.random()
        if kind < 0.38:
            return self.real(rng, pick(rng, self.plates))
        return self.rendered(rng) if kind < 0.92 else self.decoy(rng)

    def real(self, rng: Rng, plate: RealPlate) -> StripSample:
        """Return a photographed plate, disturbed."""
        assert plate.rows is not None
        if plate.corners is not None and rng.random() < 0.7:
            corners = _misplace(rng, plate.corners, 1.0)
        else:
            corners = _misplace(rng, box_corners(plate.box), 0.8)
        width, _ = side_lengths(corners)
        shrunk = min(width, log_between(rng, 54, 170) * (1 if plate.rows == 1 else 0.7))
        view, corners = self._photograph(rng, plate.image, corners, shrunk, backdrop=False)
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
        aim = _misplace(rng, plate.corners, 1.1)
        width = log_between(rng, 46, 150) * (1 if len(plate.rows) == 1 else 0.8)
        view, corners = self._photograph(rng, plate.image, aim, width, backdrop=True)
        view = camera.degrade(rng, _light(rng, view), strength=min(1.0, width / 90))
        return StripSample(rectify(view, corners, len(plate.rows)), plate.text, _labels(plate, aim))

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
        return StripSample(rectify(view, _misplace(rng, corners, 1.0), rows), None)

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


def _misplace(rng: Rng, corners: Floats, amount: float) -> Floats:
    """Move corners as a parse's errors do: more often outwards than in, and slightly askew."""
    sides = rng.normal((0.008, 0.0), (0.016, 0.045), (2, 2)).clip((-0.03, -0.09), None)
    if rng.random() < 0.2:
        sides += rng.random((2, 2)) * (0.07, 0.14)
    moves = np.where(_OUTWARDS < 0, sides[0], sides[1]) * _OUTWARDS
    moves += _OUTWARDS[:, ::-1] * rng.normal(0, (0.011, 0.035)) + rng.normal(
        0, (0.004, 0.015), (4, 2)
    )
    return transform(homography(UNIT_SQUARE, corners), UNIT_SQUARE + amount * moves)


def _labels(plate: RenderedPlate, corners: Floats) -> Integers:
    """Label the columns that are plainly a character or plainly a gap; the rest stay latent."""
    labels = np.full((len(plate.rows), COLUMNS), GAP)
    centres = np.arange(COLUMNS) + 0.5
    strips = row_corners(corners, len(plate.rows))
    for row, characters, strip in zip(labels, plate.rows, strips, strict=True):
        edges = np.array([[(x, y + h / 2), (x + w, y + h / 2)] for _, (x, y, w, h) in characters])
        spans = transform(homography(strip, UNIT_SQUARE), edges.reshape(-1, 2))[:, 0] * COLUMNS
        middles, halves = (spans[::2] + spans[1::2]) / 2, (spans[1::2] - spans[::2]) / 2
        distances = np.abs(centres[:, None] - middles)
        row[(distances < np.maximum(halves, 1) + 0.6).any(1)] = UNLABELLED
        columns, owners = np.nonzero(distances < np.maximum(halves - 0.6, 0.5))
        row[columns] = [ALPHABET.index(characters[owner][0]) for owner in owners]
    return labels.ravel()

"""More examples than a user gave, bent, recoloured and set on other ground; and clutter."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.objects import plenty
from hdtcore.objects.training.examples import SPECIMEN_MARGIN, Specimen
from hdtcore.objects.windows import Shape

_CLUTTER_SIDE = 256


@dataclass(frozen=True, slots=True)
class Variant:
    """A YCrCb window and its mask, with two pixels a cell, and its leaves in cells."""

    pixels: Image
    mask: Image
    leaves: Floats


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """How to vary a specimen. The first four are standard deviations.

    Attributes:
        shift: In cells.
        turn: In radians, and of the log of the size.
        bend: In cells, at each of a few places.
        stretch: Of the log of the width, with the height going the other way.
        transplant: The chance of new ground, and half that of a new colour too.
        tilt: The mean angle.
        build: The mean stretch.
        zoom: The mean size.
    """

    shift: float = 1.0
    turn: float = 0.05
    bend: float = 1.0
    stretch: float = 0.04
    transplant: float = 0.8
    tilt: float = 0.0
    build: float = 0.0
    zoom: float = 1.0


class Variations:
    """Draws variants of specimens, on ground from their own pictures or on clutter."""

    def __init__(self, rng: Rng, specimens: Sequence[Specimen], shape: Shape) -> None:
        self.specimens, self.shape = specimens, shape
        self._invents_coats = len(specimens) < plenty.TO_SHOW_COATS
        self.clutter = [_dead_leaves(rng) for _ in range(12)]
        self.scenery = [_emptied(specimen) for specimen in specimens[:100]]
        self._grid = np.indices((2 * shape[0], 2 * shape[1]))[::-1].transpose(1, 2, 0)

    def __call__(self, rng: Rng, change: Change, specimen: Specimen | None = None) -> Variant:
        """Return a variant of this specimen, or of any."""
        specimen = specimen or pick(rng, self.specimens)
        height, width = self._grid.shape[:2]
        middle = np.array([width - 1, height - 1]) / 2
        angle, log_zoom = rng.normal((change.tilt, np.log(change.zoom)), change.turn)
        stretch = np.exp(rng.normal(change.build, change.stretch) * np.array([-1, 1]) - log_zoom)
        linear = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        linear *= stretch[:, None]
        origin = middle + 2 * SPECIMEN_MARGIN + rng.normal(0, 2 * change.shift, 2) - linear @ middle
        knots = rng.normal(0, 2 * change.bend, (4, 4, 2)).astype(np.float32)
        bends = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
        source = (
            cv2.transform(self._grid.astype(np.float32), np.column_stack([linear, origin])) + bends
        )
        pixels, mask = (
            cv2.remap(layer, source, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for layer in (specimen.pixels, specimen.mask)
        )
        # A leaf lands where the warp reads it from, which a few steps find.
        wanted, inverse = (
            2 * (specimen.leaves + SPECIMEN_MARGIN) + 0.5 - origin,
            np.linalg.inv(linear),
        )
        leaves = wanted @ inverse.T
        for _ in range(3):
            x, y = leaves.round().clip(0, (width - 1, height - 1)).astype(int).T
            leaves = (wanted - bends[y, x]) @ inverse.T
        if rng.random() < change.transplant:
            figure = _recoloured(rng, pixels, mask) if rng.random() < 0.5 else pixels
            if self._invents_coats and rng.random() < 0.5:
                figure = _piebald(
                    rng, _recoloured(rng, pixels, mask), _recoloured(rng, pixels, mask)
                )
            cover = mask.astype(np.float32) / 255
            pixels = cv2.blendLinear(figure, self.ground(rng), cover, 1 - cover)
            if self._invents_coats:
                pixels[..., 1:] = 128 + (pixels[..., 1:] - 128.0) * min(1.0, between(rng, 0, 2))
        return Variant(pixels, mask, (leaves - 0.5) / 2)

    def ground(self, rng: Rng) -> Image:
        """Return a window with no object."""
        real = rng.random() < min(0.75, 0.2 + len(self.scenery) / 50)
        picture = pick(rng, self.scenery if real else self.clutter)
        height, width = self._grid.shape[:2]
        zoom = min(picture.shape[0] / height, picture.shape[1] / width) * log_between(rng, 0.35, 1)
        rows, columns = max(1, int(height * zoom)), max(1, int(width * zoom))
        y, x = rng.integers(np.subtract(picture.shape[:2], (rows, columns)) + 1)
        patch = cv2.resize(picture[y : y + rows, x : x + columns], (width, height))
        return cv2.flip(patch, 1) if rng.random() < 0.5 else patch


def _recoloured(rng: Rng, pixels: Image, mask: Image) -> Image:
    mean, gain = np.array(cv2.mean(pixels, mask)[:3]), between(rng, 0.5, 1.3)
    wanted = (between(rng, 20, 230), *rng.normal((mean[1:] + 128) / 2, 10))
    return cv2.transform(pixels, np.column_stack([gain * np.eye(3), wanted - gain * mean]))


def _piebald(rng: Rng, coat: Image, other: Image) -> Image:
    blots = cv2.resize(
        rng.standard_normal((9, 9)), coat.shape[1::-1], interpolation=cv2.INTER_CUBIC
    )
    return np.where(blots[..., None] > 0, coat, other)


def _emptied(specimen: Specimen) -> Image:
    """Return an example's YCrCb picture, with what lies beside the object drawn over it."""
    image, mask = specimen.example.image, specimen.example.mask.view(np.uint8)
    shrink = min(1.0, 320 / max(mask.shape))
    size = max(2, round(mask.shape[1] * shrink)), max(2, round(mask.shape[0] * shrink))
    image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    hole = cv2.dilate(cv2.resize(mask * 255, size), np.ones((7, 7), np.uint8))
    # Each hidden pixel takes its mirror image in the nearest edge of the hole, to keep the texture.
    _, nearest = cv2.distanceTransformWithLabels(
        hole, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    if len(outside := np.argwhere(hole == 0)):
        edge = outside[nearest.astype(int) - 1]
        mirror = (2 * edge - np.indices(hole.shape).transpose(1, 2, 0)).clip(
            0, np.subtract(hole.shape, 1)
        )
        mirror = np.where(hole[mirror[..., 0], mirror[..., 1], None] > 0, edge, mirror)
        image = image[mirror[..., 0], mirror[..., 1]]
    return cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb)


def _dead_leaves(rng: Rng) -> Image:
    """Return ever smaller shapes dropped on one another, which has the statistics of scenery."""
    side = _CLUTTER_SIDE
    picture = np.full((2 * side, 2 * side, 3), 128, np.uint8)
    for index in range(400):
        radius = 0.4 * side / (1 + 0.12 * index) ** 0.8 * between(rng, 0.4, 1.6)
        length = float(np.exp(abs(rng.normal(0, 0.9))))
        angle = pick(rng, [0, 0, 90, between(rng, 0, 180)]) + rng.normal(0, 3)
        box = (
            rng.uniform(0, 2 * side, 2).tolist(),
            (2 * radius * length, 2 * radius / length),
            angle,
        )
        colour = (between(rng, 20, 235), *rng.normal(128, 9, 2))
        if rng.random() < 0.5:
            cv2.ellipse(picture, box, colour, -1)
        else:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), colour)
    levels = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    contrast = between(rng, 0.3, 1)
    grain = cv2.GaussianBlur(rng.standard_normal((side, side), np.float32), (0, 0), 0.7)
    grain = grain * cv2.resize(50 * rng.random((4, 4), np.float32) ** 2, (side, side))
    levels[..., 0] = contrast * levels[..., 0] + (1 - contrast) * between(rng, 60, 200) + grain
    return levels.clip(0, 255).astype(np.uint8)

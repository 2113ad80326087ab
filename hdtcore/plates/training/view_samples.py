"""Training views for the root's and the parts' filters: plates on real vehicles, and clutter."""

from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.features.warping import cut
from hdtcore.geometry import (
    Box,
    Point,
    bounding_box,
    box_corners,
    grow,
    homography,
    image_corners,
    side_lengths,
    transform,
)
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.plates.rendering.decoys import paint_decoy
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.rendering.typefaces import Typeface
from hdtcore.plates.training.corpus import Fold, RealPlate, Scene
from hdtcore.plates.windows import PlateWindow, plate_size

Shape = tuple[int, int]

# At night, or held up by an installer, a plate has no vehicle round it. Without such views the
# filters tell plates from signs by their surroundings alone.
_WITHOUT_VEHICLE = 0.35


@dataclass(frozen=True, slots=True)
class Target:
    """A plate in a view. Unless `exact`, its corners are only those of a box around it."""

    corners: Floats
    exact: bool
    rows: int | None
    text: str | None = None


@dataclass(frozen=True, slots=True)
class View:
    """A small picture and its plates, the one it was aimed at first. `hidden` covers part of it."""

    image: Image
    targets: list[Target]
    hidden: Box | None = None


class ViewSampler:
    """Draws views of a fold's scenes, often with another plate pasted over the real one."""

    def __init__(self, rng: Rng, fold: Fold, typefaces: list[Typeface], renderings: int) -> None:
        self.fold, self.typefaces = fold, typefaces
        self.rendered = []
        for _ in range(renderings):
            plate = render_plate(rng, typefaces, pictures=fold.negatives)
            box = bounding_box(plate.corners)
            self.rendered.append(
                RealPlate(plate.image, box, plate.text, len(plate.rows), plate.corners)
            )

    def plate(
        self,
        rng: Rng,
        shape: Shape,
        centre: Point,
        size: float,
        *,
        turn: Floats | None = None,
        hide: float = 0.08,
    ) -> View:
        """Return a view with a plate of this size, part of it hidden with probability `hide`."""
        scene = pick(rng, self.fold.scenes)
        host = pick(rng, scene.plates)
        kind = rng.random()
        guest = (
            pick(rng, self.rendered if kind < 0.42 else self.fold.crops) if kind < 0.65 else None
        )
        shown = guest or host
        corners = _outline(host) if guest is None else _fit(rng, guest, host)
        if turn is None:
            turn = camera.random_view(rng, strength=pick(rng, [0.25, 0.6, 1.0]))
        linear = turn * size / plate_size(corners @ turn.T)
        to_view = np.eye(3)
        to_view[:2, :2], to_view[:2, 2] = linear, centre - linear @ corners.mean(0)
        image = _warp(scene.image, to_view, shape)
        corners = transform(to_view, corners)
        others = _targets(scene, to_view, besides=host)
        if guest is not None:
            _erase(image, transform(to_view, box_corners(grow(host.box, 1, 1))))
            if rng.random() < _WITHOUT_VEHICLE:
                image, others = self._backdrop(rng, shape), []
            picture = cv2.convertScaleAbs(guest.image, alpha=between(rng, 0.45, 1.1))
            camera.paste(image, picture, _outline(guest), corners)
        if rng.random() < 0.06:
            image = _crop_close(rng, image, corners)
        hidden = self._hide(rng, image, corners) if rng.random() < hide else None
        target = Target(corners, shown.corners is not None, shown.rows, shown.text)
        return View(_expose(rng, image), [target, *others], hidden)

    def clutter(self, rng: Rng, shape: Shape, letter_height: float) -> View:
        """Return a random part of any picture, perhaps with a decoy in its middle."""
        scene = pick(rng, self.fold.scenes)
        if rng.random() < 0.55:
            scene = Scene(pick(rng, self.fold.negatives), [])
        centre = rng.random(2) * scene.image.shape[::-1]
        view = self.place(
            rng, scene, shape, (centre[0], centre[1]), log_between(rng, 0.7, 5), expose=False
        )
        if rng.random() < 0.15:
            view = View(self._backdrop(rng, shape), [])
        if not view.targets and rng.random() < 0.45:
            middle = (shape[1] * between(rng, 0.35, 0.65), shape[0] * between(rng, 0.45, 0.55))
            paint_decoy(
                rng, self.typefaces, view.image, middle, letter_height * log_between(rng, 0.6, 1.5)
            )
        image = view.image
        if not view.targets and rng.random() < 0.2:  # as the top of a small region's pyramid is
            width, height = rng.uniform(0.2, 0.7, 2) * shape[::-1]
            middle = (shape[1] / 2, shape[0] / 2)
            image = _crop_close(
                rng, image, box_corners(grow((*middle, 0, 0), width / 2, height / 2))
            )
        return View(_expose(rng, image), view.targets)

    def place(
        self,
        rng: Rng,
        scene: Scene,
        shape: Shape,
        centre: Point,
        zoom: float,
        *,
        expose: bool = True,
    ) -> View:
        """Return the view of a scene around a point, `zoom` of its pixels to one of the view."""
        to_view = np.eye(3)
        to_view[:2, :2] = camera.random_view(rng, strength=0.35) / zoom
        to_view[:2, 2] = np.array(shape[::-1]) / 2 - to_view[:2, :2] @ centre
        image = _warp(scene.image, to_view, shape)
        targets = [
            target
            for target in _targets(scene, to_view)
            if (target.corners.max(0) > 0).all() and (target.corners.min(0) < shape[::-1]).all()
        ]
        return View(_expose(rng, image) if expose else image, targets)

    def revisit(
        self, rng: Rng, scene: Scene, window: PlateWindow, shape: Shape, size: float
    ) -> View:
        """Return a view in which whatever opened a window is about `size` pixels across."""
        x, y = rng.normal((window.x, window.y), 0.05 * window.size)
        zoom = window.size / size * np.exp(rng.normal(0, 0.15))
        return self.place(rng, scene, shape, (x, y), zoom)

    def _backdrop(self, rng: Rng, shape: Shape) -> Image:
        """Return scenery, often out of focus, flat or dark."""
        detail = pick(rng, [1, 1, 4, 12, 30])
        patch = camera.random_patch(rng, pick(rng, self.fold.negatives), shape[1], shape[0])
        coarse = cv2.resize(cv2.resize(patch, None, fx=1 / detail, fy=1 / detail), shape[::-1])
        return cv2.convertScaleAbs(coarse, alpha=pick(rng, [1.0, 1.0, 0.6, 0.1]))

    def _hide(self, rng: Rng, image: Image, corners: Floats) -> Box:
        x, y, width, height = bounding_box(corners)
        share = between(rng, 0.1, 0.5)
        left = x - (1 - share) * width if rng.random() < 0.5 else x + (1 - share) * width
        box = (left, y + height * pick(rng, [-0.5, -0.5, -1.6, 0.6]), width, 2 * height)
        patch = camera.random_patch(rng, pick(rng, self.fold.negatives), 32, 32)
        camera.paste(image, patch, image_corners(patch.shape), box_corners(box))
        return box


def _outline(plate: RealPlate) -> Floats:
    return box_corners(plate.box) if plate.corners is None else plate.corners


def _targets(scene: Scene, to_view: Floats, besides: RealPlate | None = None) -> list[Target]:
    return [
        Target(
            transform(to_view, _outline(plate)), plate.corners is not None, plate.rows, plate.text
        )
        for plate in scene.plates
        if plate is not besides
    ]


def _fit(rng: Rng, guest: RealPlate, host: RealPlate) -> Floats:
    """Return corners for the guest with the host's place, tilt and area, in slight perspective."""
    outline = _outline(host)
    width, height = side_lengths(outline)
    guest_width, guest_height = side_lengths(_outline(guest))
    stretch = (guest_width / guest_height / (width / height)) ** 0.5
    half = np.array([stretch, 1 / stretch]) * between(rng, 0.45, 0.58)
    signs = box_corners((-1, -1, 2, 2))
    corners = signs * half + signs * signs[:, ::-1] * rng.normal(0, (0.01, 0.03)) * half
    return transform(homography(signs / 2, outline), corners)


def _warp(image: Image, to_view: Floats, shape: Shape) -> Image:
    return cut(image, transform(np.linalg.inv(to_view), image_corners(shape)), shape[1], shape[0])


def _erase(image: Image, corners: Floats) -> None:
    points = corners.round().astype(np.int32)
    columns, rows = points.clip(0, np.array(image.shape[::-1]) - 1).T
    cv2.fillConvexPoly(image, points, float(image[rows, columns].mean()), cv2.LINE_AA)


def _crop_close(rng: Rng, image: Image, corners: Floats) -> Image:
    """Make the view look as it does when the plate fills the picture: edges repeated outwards."""
    x, y, width, height = bounding_box(corners)
    x, y, width, height = grow((x, y, width, height), *(rng.random(2) ** 2 * width * 0.2))
    rows = np.arange(image.shape[0]).clip(int(y) + 1, int(y + height)).clip(0, image.shape[0] - 1)
    columns = np.arange(image.shape[1]).clip(int(x) + 1, int(x + width)).clip(0, image.shape[1] - 1)
    return image.take(rows, 0).take(columns, 1)


def _expose(rng: Rng, image: Image) -> Image:
    if rng.random() < 0.6:
        image = camera.relight(rng, image)
    if rng.random() < 0.1:
        image = camera.underexpose(rng, image)
    return camera.degrade(rng, image, strength=0.4) if rng.random() < 0.6 else image

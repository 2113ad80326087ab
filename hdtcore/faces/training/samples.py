"""Training views for all three filter banks: portraits, faces in scenes, and clutter."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.faces import rotations
from hdtcore.faces.markup import framing
from hdtcore.faces.training import disguises
from hdtcore.faces.training.corpus import Fold, Portrait, Scene
from hdtcore.faces.windows import FaceWindow
from hdtcore.features.warping import cut_turned
from hdtcore.geometry import Point
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, between, log_between, pick

_SMALLEST_FACE = 22.0

Shape = tuple[int, int]
Sighting = tuple[Scene, FaceWindow]


@dataclass(frozen=True, slots=True)
class View:
    """A small picture and its faces, the one that it was aimed at first.

    With a `portrait`, whose labels are in the view's pixels, other faces may show unlabelled.
    """

    image: Image
    faces: list[FaceWindow]
    portrait: Portrait | None = None


class ViewSampler:
    """Draws views from a fold."""

    def __init__(self, fold: Fold) -> None:
        self.fold = fold
        # Most faces that a camera sees are wholly visible, and the finest labels are theirs.
        self.portraits = [
            portrait
            for portrait in fold.portraits
            for _ in range(3 if portrait.trust.min() == 1 or portrait.rotation_trust > 1 else 2)
        ]
        self.sightings = [
            (scene, face)
            for scene in fold.scenes
            for face in scene.faces
            if face.score == 0 and face.size >= _SMALLEST_FACE
        ]
        self.negatives = [scene.image for scene in fold.scenes if not scene.faces]

    def portrait(self, rng: Rng, shape: Shape, centre: Point, size: float, angle: float) -> View:
        """Return a view with a labelled face at this place, size and roll."""
        portrait = pick(rng, self.portraits)
        image, points = portrait.image, portrait.points
        if size > 40 and rng.random() < 0.1:
            image, points = disguises.lower_lids(rng, image, points)
        x, y, own_size, own_angle = framing(points)
        # Stretching and shearing make new faces, so they come before the final warp's averaging.
        stretch, shear = rng.normal(0, (0.03, 0.025))
        linear = rotations.spun(np.eye(3), angle - own_angle)[:2, :2]
        linear = linear @ [[1 + stretch, shear], [shear, 1 - stretch]] * size / own_size
        to_view = np.column_stack([linear, centre - linear @ (x, y)])
        points = points @ linear.T + to_view[:, 2]
        view = self._warp(rng, image, to_view, shape, grown=(x, y, own_size))
        if rng.random() < 0.03:
            disguises.sunglasses(rng, view, points, size)
        if rng.random() < 0.3:
            radii = np.array([between(rng, 0.15, 0.45), between(rng, 0.05, 0.25)]) * size
            place = pick(rng, points) + rng.normal(0, 0.1 * size, 2)
            disguises.cover(rng, view, self._texture(rng, view), place, radii)
        if size < 40 or rng.random() < 0.7:  # the finest placing is learned on clear pictures
            view = disguises.spoil(rng, view, least_detail=min(1.0, _SMALLEST_FACE / size))
        rotation = rotations.spun(portrait.rotation, angle - own_angle)
        moved = replace(portrait, image=view, points=points, rotation=rotation)
        return View(view, [FaceWindow(*framing(points))], moved)

    def sighting(
        self, rng: Rng, sighting: Sighting, shape: Shape, centre: Point, size: float
    ) -> View:
        """Return a view of a scene in which a window, on a face or not, has this place and size."""
        scene, window = sighting
        image, flip = scene.image, rng.random() < 0.5
        turn = window.size / size * np.exp(1j * rng.normal(0, 0.25))
        middle = complex(shape[1] - 1, shape[0] - 1) / 2
        offset = complex(*centre) - middle
        aim = complex(window.x, window.y) - turn * (-offset.conjugate() if flip else offset)
        view = cut_turned(image, aim, turn, shape)
        faces = []
        for face in sorted(scene.faces, key=lambda face: face is not window):
            place, side = (complex(face.x, face.y) - aim) / turn, face.size / abs(turn)
            if max(abs(place.real) - middle.real, abs(place.imag) - middle.imag) < side / 2:
                place = middle + (-place.conjugate() if flip else place)
                faces.append(FaceWindow(place.real, place.imag, side, score=face.score))
        view = cv2.flip(view, 1) if flip else view
        return View(disguises.spoil(rng, view, least_detail=min(1.0, _SMALLEST_FACE / size)), faces)

    def clutter(self, rng: Rng, shape: Shape, size: float) -> View:
        """Return any part of a scene, in which whatever is 24 pixels or more may be `size`."""
        scene = pick(rng, self.fold.scenes)
        if rng.random() < 0.3:  # upside down or in negative, scenery is new scenery
            image = pick(rng, self.negatives)
            scene = Scene(pick(rng, [image[::-1], cv2.transpose(image), ~image]), [])
        x, y = rng.random(2) * scene.image.shape[::-1]
        anywhere = FaceWindow(x, y, log_between(rng, 20, 130))
        return self.sighting(rng, (scene, anywhere), shape, (shape[1] / 2, shape[0] / 2), size)

    def _warp(
        self,
        rng: Rng,
        image: Image,
        to_view: Floats,
        shape: Shape,
        *,
        grown: tuple[float, float, float],
    ) -> Image:
        """Warp a portrait, and put scenery or its own repeated edge round it."""
        if rng.random() < 0.2:  # as tight as the tightest photographs, or cut by a frame's edge
            x, y, size = grown
            left, top = ((x, y) - rng.uniform(0.35, 0.9, 2) * size).clip(0).astype(int)
            right, bottom = ((x, y) + rng.uniform(0.35, 0.9, 2) * size).astype(int) + 1
            image = image[top:bottom, left:right]
            to_view = to_view @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        while math.hypot(*to_view[0, :2]) < 0.65 and min(image.shape) > 3:
            image = cv2.resize(
                image[: len(image) & ~1, : image.shape[1] & ~1], None, fx=0.5, fy=0.5
            )
            to_view = to_view @ [[2, 0, 0.5], [0, 2, 0.5], [0, 0, 1]]
        view = cv2.warpAffine(image, to_view, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        if rng.random() < 0.3:
            return view
        inside = cv2.warpAffine(np.ones(image.shape, np.float32), to_view, shape[::-1])
        inside = cv2.blur(inside, (3, 3))
        scenery = camera.random_patch(rng, pick(rng, self.negatives), shape[1], shape[0])
        return cv2.blendLinear(view, scenery, inside, 1 - inside)

    def _texture(self, rng: Rng, view: Image) -> Image:
        """Return scenery, or a pattern as bright as the skin."""
        texture = camera.random_patch(rng, pick(rng, self.negatives), *view.shape[::-1])
        if rng.random() < 0.5:
            return texture
        skin = float(view[len(view) // 2].mean()) * between(rng, 0.7, 1.3)
        return cv2.convertScaleAbs(texture, alpha=0.3, beta=skin - 0.3 * float(texture.mean()))

"""The training pictures in memory, with a fold held out for what is fitted after the filters."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.errors import DataError
from hdtcore.faces import rotations
from hdtcore.faces.labels import Label, read_labels, to_array
from hdtcore.faces.markup import JAW, MIRRORED, VIEW_LIMITS, framing
from hdtcore.faces.training.solid import MODES, complete, learn_solid
from hdtcore.faces.windows import FaceWindow
from hdtcore.features.warping import cut_turned
from hdtcore.geometry import Box
from hdtcore.images import read_image
from hdtcore.learning.chance import is_held_out

_HELD_OUT_FACES, _HELD_OUT_SCENES = 0.04, 0.12
_LARGEST_FACE = 150


@dataclass(frozen=True, slots=True)
class Portrait:
    """A photograph with one labelled face.

    Attributes:
        image: Grey pixels. Other faces may show in them.
        points: (68, 2), with estimates for those that have no label.
        visible: Which of them the head's own turn does not hide.
        trust: How much each point counts: 1 where a person placed it.
        rotation: The head's.
        rotation_trust: How much that counts: most where all three angles were given.
        plain: Whether it was labelled as the iBUG sets are, with all 68 points and no angle.
    """

    image: Image
    points: Floats
    visible: Flags
    trust: Floats
    rotation: Floats
    rotation_trust: float
    plain: bool

    @property
    def view(self) -> int:
        """The index of its view."""
        return bisect.bisect(VIEW_LIMITS, rotations.turn_of(self.rotation))

    def mirrored(self) -> "Portrait":
        """Return the portrait flipped from left to right."""
        return Portrait(
            np.ascontiguousarray(self.image[:, ::-1]),
            self.points[MIRRORED] * (-1, 1) + (self.image.shape[1] - 1, 0),
            self.visible[MIRRORED],
            self.trust[MIRRORED],
            rotations.mirrored(self.rotation),
            self.rotation_trust,
            self.plain,
        )


@dataclass(frozen=True, slots=True)
class Scene:
    """A photograph with a window on each of its faces. A heavily hidden one has a score of -1."""

    image: Image
    faces: list[FaceWindow]


@dataclass(slots=True)
class Fold:
    """Portraits, each followed by its mirror image, and scenes with faces or without."""

    portraits: list[Portrait] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Corpus:
    """Everything that training draws on."""

    train: Fold
    held_out: Fold
    solid: Floats


def load_corpus(data: Path, default_solid: Callable[[], Floats]) -> Corpus:
    """Read `landmarks/train` and `scenes/train` under `data`, and nothing else.

    The 3D face is learned from the labels that have depths, or where too few do, is the default.
    """
    train, held_out = Fold(), Fold()
    folder = data / "landmarks" / "train"
    labels = read_labels(folder)
    deep = [
        (np.column_stack([to_array(label.points), np.negative(label.z)]), rotation)
        for label in labels
        if label.points and label.z and (rotation := _given_rotation(label)) is not None
    ]
    solid = learn_solid(deep) if len(deep) > 4 * MODES else default_solid()
    for label in labels:
        portrait = _portrait(folder, label, solid)
        fold = held_out if is_held_out(label.image, _HELD_OUT_FACES) else train
        fold.portraits += [portrait, portrait.mirrored()]

    folder = data / "scenes" / "train"
    for label in read_labels(folder):
        if label.faces is None:
            raise DataError(f'{folder / label.image}: expected the label of a scene, with "faces"')
        faces = [_boxed(face.box, hidden=face.occlusion >= 2) for face in label.faces]
        fold = held_out if is_held_out(label.image, _HELD_OUT_SCENES) else train
        fold.scenes.append(Scene(read_image(folder / label.image), faces))

    for fold in (train, held_out):
        if not (fold.portraits and any(not scene.faces for scene in fold.scenes)):
            raise DataError(
                f"{data}: too little data to hold some out; give at least 200 faces with points, "
                "and 50 scenes without a face"
            )
    return Corpus(train, held_out, solid)


def _given_rotation(label: Label) -> Floats | None:
    if label.yaw is None or label.pitch is None or label.roll is None:
        return None
    return rotations.from_angles(label.yaw, label.pitch, label.roll)


def _portrait(folder: Path, label: Label, solid: Floats) -> Portrait:
    if label.points is None:
        raise DataError(f'{folder / label.image}: expected the label of one face, with "points"')
    points = to_array(label.by_people or label.points)
    visible = ~np.isnan(points[:, 0])
    trust = np.where(visible, 1.0, 0.15)
    if label.by_people is None:  # a fitted face is looser, and its jaw is not the outline
        points[JAW][:7] = points[JAW][-7:] = np.nan
        trust[:] = 0.1
    points, rotation = complete(solid, points, label.yaw)
    rotation_trust = 0.5
    if (given := _given_rotation(label)) is not None:
        rotation, rotation_trust = given, 1.5

    image = read_image(folder / label.image)
    x, y, size, _ = framing(points)
    if not (0 <= x < image.shape[1] and 0 <= y < image.shape[0] and size >= 8):
        raise DataError(f"{folder / label.image}: expected points in pixels, on the picture")
    if size > _LARGEST_FACE or max(image.shape) > 4 * _LARGEST_FACE:  # to save memory and time
        zoom, side = max(1.0, size / _LARGEST_FACE), 2 * int(min(size, _LARGEST_FACE))
        image = cut_turned(image, complex(x, y), zoom, (side, side))
        points = (points - (x, y)) / zoom + (side - 1) / 2
    plain = label.yaw is None and trust.min() == 1
    return Portrait(image, points, visible, trust, rotation, rotation_trust, plain)


def _boxed(box: Box, *, hidden: bool) -> FaceWindow:
    """Return the window for a box from forehead to chin. The points begin at the brows."""
    x, y, width, height = box
    size = 0.3 * width + 0.58 * height
    return FaceWindow(x + width / 2, y + 0.6 * height, size, score=-float(hidden))

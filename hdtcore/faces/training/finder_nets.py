"""The filter banks that find faces, the root's and the parts', and their training batches."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from torch import nn

from hdtcore.faces import channels
from hdtcore.faces.channels import FACE, PART_STRIDE, leaf_means
from hdtcore.faces.markup import VIEWS, framing
from hdtcore.faces.training.corpus import Fold, Scene
from hdtcore.faces.training.samples import Sighting, View, ViewSampler
from hdtcore.faces.windows import FaceWindow
from hdtcore.features.filterbank import CELL_ORIGIN, FilterBank
from hdtcore.hdt.windows import distinct, open_windows
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.learning.layers import convolution
from hdtcore.learning.parts_bank import PartsNet, PartsTarget
from hdtcore.learning.root_bank import RootNet, RootTarget

ROOT_SHAPE = (64, 64)
_SIZES = (12.0, 34.0)
_SHAPE, _SIZE = FaceWindow.SHAPE, FaceWindow.OBJECT_SIZE


def root_net() -> RootNet:
    """Return an untrained root net."""
    stem = convolution(1, 16, 6, stride=4), convolution(16, 16), convolution(16, 32, stride=2)
    return RootNet(nn.Sequential(*stem), reaches=(1,))


def parts_net() -> PartsNet:
    """Return an untrained parts' net, for the maps that `channels` lists."""
    biases = dict.fromkeys(range(FACE + 1), -4.0) | {channels.LOG_SIZE: 1.9}
    return PartsNet(channels.PART_CHANNELS, (1, 1, 1), biases)


def root_batch(
    rng: Rng, sampler: ViewSampler, false_windows: Sequence[Sighting]
) -> list[RootTarget]:
    """Return faces, clutter, and windows that were opened in error."""

    def place() -> tuple[tuple[float, float], float]:
        x, y = rng.uniform(12, ROOT_SHAPE[0] - 12, 2)
        return (x, y), log_between(rng, *_SIZES)

    views = [sampler.portrait(rng, ROOT_SHAPE, *place(), _roll(rng)) for _ in range(36)]
    for pool, count in ((sampler.sightings, 16), (false_windows, 24)):
        for _ in range(count if pool else 0):
            views.append(sampler.sighting(rng, pick(rng, pool), ROOT_SHAPE, *place()))
    views += [sampler.clutter(rng, ROOT_SHAPE, 12) for _ in range(96 - len(views))]
    targets = []
    for view in views:
        # Beside a portrait there may be faces that nobody labelled.
        targets.append(RootTarget(view.image, _SIZES, elsewhere=0.3 if view.portrait else 1))
        for face in view.faces:
            targets[-1].add(face, (face.size, face.size))
    return targets


def window_place(rng: Rng) -> tuple[tuple[float, float], float]:
    """Return a face's centre and size in a window, as far off as the root's map leaves them."""
    x, y = (_SHAPE[0] - 1) / 2 + rng.normal(0, 2.3, 2)
    return (x, y), _SIZE * np.exp(rng.normal(0, 0.14))


def face_window(rng: Rng, sampler: ViewSampler) -> View:
    """Return a window on a portrait."""
    return sampler.portrait(rng, _SHAPE, *window_place(rng), _roll(rng))


def parts_batch(
    rng: Rng, sampler: ViewSampler, false_windows: Sequence[Sighting]
) -> list[PartsTarget]:
    """Return faces, clutter, and windows that the root opened in error."""
    views = [face_window(rng, sampler) for _ in range(44)]
    for pool, count in ((sampler.sightings, 12), (false_windows, 32)):
        for _ in range(count if pool else 0):
            views.append(sampler.sighting(rng, pick(rng, pool), _SHAPE, *window_place(rng)))
    views += [sampler.clutter(rng, _SHAPE, _SIZE) for _ in range(96 - len(views))]
    return list(map(_parts_target, views))


def false_windows(fold: Fold, root: FilterBank, *, threshold: float) -> list[Sighting]:
    """Return the windows that the root's map opens where there is no face."""
    found = []
    for scene in fold.scenes:
        windows = open_windows(FaceWindow, root, scene.image, threshold=threshold)
        for window in distinct(windows, limit=40):
            if not any(window.touches(face) for face in scene.faces):
                found += [(scene, window)] * (3 if window.score > threshold + 1 else 1)
    return found + _on_heads(fold, root, threshold + 0.5)


def _on_heads(fold: Fold, root: FilterBank, threshold: float) -> list[Sighting]:
    """Return those that it opens on the hair, ears and eyes of a face as close as a webcam's."""
    found = []
    for portrait in fold.portraits[::3]:
        face = FaceWindow(*framing(portrait.points))
        scene, closer = Scene(portrait.image, [face]), cv2.resize(portrait.image, None, fx=2, fy=2)
        for large in distinct(open_windows(FaceWindow, root, closer, threshold=threshold), limit=9):
            window = FaceWindow(large.x / 2, large.y / 2, large.size / 2)
            on_head = math.hypot(window.x - face.x, window.y - face.y) < 0.9 * face.size
            # A strong one may be on somebody in the background, whom nobody labelled.
            if on_head and window.size < 0.4 * face.size and large.score < 1.5:
                found.append((scene, window))
    return found


def _roll(rng: Rng) -> float:
    return between(rng, -0.95, 0.95) if rng.random() < 0.45 else rng.normal(0, 0.2)


def _parts_target(view: View) -> PartsTarget:
    target = PartsTarget(view.image, channels.PART_CHANNELS, FACE, channels.OFFSETS)
    if view.faces and view.portrait is None:
        target.weights[:FACE] = 0  # a box says nothing of where the leaves are
    for face in reversed(view.faces):
        points, seen = np.full((FACE + 1, 2), (face.x, face.y)), np.arange(FACE + 1) == FACE
        if view.portrait is not None:
            points[:FACE] = leaf_means(view.portrait.points)
            seen[:FACE] = leaf_means(view.portrait.visible) > 0.3
        points = (points - CELL_ORIGIN) / PART_STRIDE
        if face.score < 0 or not 0.55 < face.size / _SIZE < 1.7:
            target.excuse(points)
            continue
        near = target.add(points, seen, exactness=0.2 if view.portrait else 0.03)
        if view.portrait is not None:
            pose = face.angle, np.log(face.size / PART_STRIDE)
            target.estimate(channels.ROLL, pose, near.max(0), 0.06)
            target.estimate(channels.ROLL, pose, near[FACE], 0.6)
            views = np.arange(len(VIEWS)) == view.portrait.view
            target.estimate(channels.FIRST_VIEW, views.tolist(), near[FACE], 0.4)
    return target

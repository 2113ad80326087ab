"""Training pictures as the field sees them, varied as other cameras and days would vary them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.fields.grids import one_hot
from hdtcore.masks import UNLABELLED
from hdtcore.regions.features import GRID, SIZE, site_features

_PLAIN_CHANCE = 0.1
_GREY_CHANCE = 0.06  # many cameras turn grey at night


class Scene(NamedTuple):
    """A `reduced` picture, and its class indices at the same size."""

    picture: Image
    labels: Image


class View(NamedTuple):
    """A scene on the field's grid: its `site_features`, and each class's share of each site."""

    features: Floats
    truth: Floats


def endless_views(
    scenes: Sequence[Scene], classes: int, rng: np.random.Generator
) -> Iterator[View]:
    """Yield views of the scenes in shuffled rounds, most of them varied."""
    while True:
        for index in rng.permutation(len(scenes)):
            scene = scenes[index]
            picture, labels = scene if rng.random() < _PLAIN_CHANCE else varied(scene, rng)
            yield View(site_features(picture), class_shares(labels, classes))


def varied(scene: Scene, rng: np.random.Generator) -> Scene:
    """Return a scene mirrored, zoomed, moved, exposed and tinted at random."""
    zoom = np.exp(rng.uniform(-0.05, 0.3))
    linear = np.diag([rng.choice([-zoom, zoom]), zoom])
    centre = (np.array(SIZE) - 1) / 2
    shift = rng.uniform(-1, 1, 2) * centre * (abs(zoom - 1) + 0.06)
    warp = np.column_stack([linear, centre + shift - linear @ centre])
    picture = cv2.warpAffine(scene.picture, warp, SIZE, borderMode=cv2.BORDER_REFLECT)
    labels = cv2.warpAffine(
        scene.labels, warp, SIZE, flags=cv2.INTER_NEAREST, borderValue=(UNLABELLED,)
    )
    gains = np.exp(rng.normal(0, 0.25) + rng.normal(0, 0.03, 3))
    curves = 255 * gains * np.linspace(0, 1, 256)[:, None, None] ** np.exp(rng.normal(0, 0.2))
    saturation = 0 if rng.random() < _GREY_CHANCE else np.exp(rng.normal(0, 0.25))
    mixing = saturation * np.eye(3) + (1 - saturation) * np.array([0.114, 0.587, 0.299])
    picture = cv2.transform(cv2.LUT(picture, curves.clip(0, 255).astype(np.uint8)), mixing)
    return Scene(picture, labels)


def class_shares(labels: Image, classes: int) -> Floats:
    """Return the (classes, rows, columns) share of each site that each class has."""
    maps = one_hot(labels, classes)
    return np.array([cv2.resize(plane, GRID, interpolation=cv2.INTER_AREA) for plane in maps])

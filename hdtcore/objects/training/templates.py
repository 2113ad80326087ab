"""The root's templates: linear discriminants of the object against clutter and its own parts."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hdtcore.arrays import Floats, Image
from hdtcore.features.orientations import CELL, CHANNELS, orientation_cells
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.objects import plenty
from hdtcore.objects.scan import MARGIN, TILTS
from hdtcore.objects.training.examples import Specimen
from hdtcore.objects.training.variation import Change, Variations

_BUILDS = (0.0, -0.15, 0.15)
_RIDGE = 0.02
_EDGE = MARGIN // CELL


def learn_templates(rng: Rng, variations: Variations) -> tuple[Floats, Floats, Floats]:
    """Return the templates, the mean cell of clutter, and each template's mean upright mask."""
    specimens, size = list(variations.specimens), variations.shape[::-1]
    few = len(specimens) < plenty.TO_SHOW_POSTURES
    change = Change() if few else Change(bend=0.3, stretch=0.02, transplant=0.3)
    groups = [specimens] * len(_BUILDS) if few else _postures(specimens)
    kinds = [
        (group, replace(change, build=build if few else 0.0))
        for group, build in zip(groups, _BUILDS, strict=True)
    ]
    kinds += [(specimens, replace(change, tilt=tilt)) for tilt in TILTS[len(kinds) :]]
    means, priors = [], list[Image]()
    for group, own in kinds:
        count = 240 if few else min(max(80, 6 * len(group)), 400)
        variants = [variations(rng, own, group[index % len(group)]) for index in range(count)]
        cells = [_cells(variant.pixels, size)[_EDGE:-_EDGE, _EDGE:-_EDGE] for variant in variants]
        means.append(np.mean(cells, 0))
        mask = cv2.resize(np.mean([variant.mask for variant in variants], 0) / 255, size)
        priors.append(np.mean(priors, 0) if own.tilt else mask)  # a window is cut upright

    clutter = _clutter(rng, variations, means[0].shape)
    blank = clutter.mean((0, 1, 2))
    flat = (clutter - blank).reshape(len(clutter), -1)
    covariance = flat.T @ flat / len(flat) + _RIDGE * np.eye(flat.shape[1], dtype=np.float32)
    weights = np.linalg.solve(covariance, (np.array(means) - blank).reshape(len(means), -1).T)
    weights /= (flat @ weights).std(0) + 1e-9
    return weights.T.reshape(len(means), *means[0].shape), blank, np.array(priors)


def _postures(specimens: list[Specimen]) -> list[list[Specimen]]:
    """Split specimens by their masks' main variation: the middle, and the two extremes."""
    masks = np.array([specimen.mask[::4, ::4].ravel() for specimen in specimens], np.float32)
    centred = masks - masks.mean(0)
    ranked = [
        specimens[index] for index in np.argsort(np.linalg.eigh(centred @ centred.T)[1][:, -1])
    ]
    third = len(ranked) // 3
    return [ranked[third // 2 : -third // 2], ranked[:third], ranked[-third:]]


def _cells(pixels: Image, size: tuple[int, ...]) -> Floats:
    return orientation_cells(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))


def _clutter(rng: Rng, variations: Variations, shape: tuple[int, ...]) -> Floats:
    """Return template-sized runs of cells that are not the object."""
    pictures = variations.clutter + variations.scenery[:30]
    pictures += [cv2.transpose(picture) for picture in variations.scenery[:10]]
    least = CELL * (max(shape[:2]) + 2)
    levels = [
        _cells(picture, (max(side, least), max(side * len(picture) // picture.shape[1], least)))
        for picture in pictures
        for side in (200, 140, 100)
    ]
    # Without these, the best match in a picture of the object is often a small part of it.
    for _ in range(80):
        closer = Change(shift=10, turn=0.4, zoom=between(rng, 1.2, 2.5), transplant=0.7)
        levels.append(orientation_cells(variations(rng, closer).pixels[:, :: pick(rng, [-1, 1])]))
    runs = []
    for level in levels:
        windows = sliding_window_view(level, (*shape[:2], CHANNELS))[:, :, 0]
        rows, columns = rng.integers(windows.shape[:2], size=(12000 // len(levels), 2)).T
        runs.append(windows[rows, columns])
    return np.concatenate(runs)

"""Learning a region model, from label images or from pictures alone."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from hdtcore.errors import DataError
from hdtcore.fields.gaussians import Gaussians
from hdtcore.fields.grids import star_offsets
from hdtcore.fields.homogeneous import potts
from hdtcore.fields.network import Network, fit_network
from hdtcore.fields.supervised import learn_through_mean_field
from hdtcore.fields.unsupervised import cluster, learn_appearance, learn_field_and_appearance
from hdtcore.images import read_image
from hdtcore.labels import read_text
from hdtcore.learning.progress import Progress
from hdtcore.masks import UNLABELLED, read_label_image
from hdtcore.regions.features import PLAIN_FEATURES, SIZE, reduced, site_features
from hdtcore.regions.model import HIDDEN, MAX_CLASSES, RegionModel
from hdtcore.regions.samples import Scene, View, endless_views

OFFSETS = star_offsets((1, 3, 6, 11, 19))
POTTS_PENALTY = 1.0

_VIEWS_OF_A_SCENE, _MOST_VIEWS = 50, 2800  # for each of the two stages
_SITES_OF_A_VIEW, _APPEARANCE_STEPS_A_VIEW = 600, 8
# Nearby sites make the same mistakes, so their evidence must not be added up at face value.
_APPEARANCE_WEIGHT = 0.35
_MOST_UNLABELLED_PICTURES = 200
_EM_ROUNDS, _EM_STEPS_A_PICTURE, _MOST_EM_STEPS = 12, 100, 1000


def read_class_names(path: Path) -> list[str]:
    """Read a name from each line that is not blank. The first is class 0.

    Raises:
        DataError: The file cannot be read, repeats a name, or has too few or too many.
    """
    names = [name for line in read_text(path).splitlines() if (name := line.strip())]
    try:
        _check_names(names)
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    return names


def train_regions(
    pairs: Sequence[tuple[Path, Path]], names: Sequence[str], *, seed: int, progress: Progress
) -> RegionModel:
    """Learn the appearance model, and then the field together with it.

    Args:
        pairs: Pictures and their label images, of any sizes. One is enough.
        names: The class of each index.
        seed: The same seed gives the same model.
        progress: Told of each step of "reading", "sampling", "appearance" and "field".

    Raises:
        DataError: A file or a name is wrong, or fewer than two classes are labelled.
    """
    return train_in_stages(pairs, names, seed=seed, progress=progress)[1]


def train_in_stages(
    pairs: Sequence[tuple[Path, Path]], names: Sequence[str], *, seed: int, progress: Progress
) -> tuple[Network, RegionModel]:
    """Return the appearance model as it learned to work alone, and `train_regions`' model."""
    _check_names(names)
    rng = np.random.default_rng(seed)
    scenes = read_scenes(pairs, len(names), progress)
    count = min(_VIEWS_OF_A_SCENE * len(scenes), _MOST_VIEWS)
    views = endless_views(scenes, len(names), rng)
    alone = _learn_network(views, count, rng, progress)
    field, network = learn_through_mean_field(
        potts(len(names), 0, OFFSETS),
        Network((*alone.layers[:-1], _APPEARANCE_WEIGHT * alone.layers[-1])),
        views,
        steps=count,
        rate=0.015,
        network_rate=1e-3,
        ridge=3e-4,
        report=partial(progress, "field"),
    )
    return alone, RegionModel(tuple(names), network, field)


def discover_regions(
    images: Sequence[Path], classes: int, *, seed: int, progress: Progress
) -> RegionModel:
    """Find classes in pictures with no labels, by EM under a Potts model and then a learned field.

    They are named "class0", "class1" and so on, from the top of the frame down. Of more than 200
    pictures, 200 evenly spaced ones are read. The stages are "reading", "appearance" and "field".

    Raises:
        DataError: There is no picture, one cannot be read, or `classes` is out of range.
    """
    _check_count(classes)
    if not images:
        raise DataError("expected a picture to learn from, got none")
    count, rng = min(len(images), _MOST_UNLABELLED_PICTURES), np.random.default_rng(seed)
    pictures = []
    for done in range(count):
        image = read_image(images[done * len(images) // count], colour=True)
        pictures.append(site_features(reduced(image))[PLAIN_FEATURES])
        progress("reading", done + 1, count, 0.0)
    features = np.array(pictures)
    appearance = learn_appearance(
        potts(classes, POTTS_PENALTY),
        cluster(features, classes, rng),
        features,
        rounds=_EM_ROUNDS,
        report=partial(progress, "appearance"),
    )
    downwards = appearance.means[:, -1].argsort()
    field, appearance = learn_field_and_appearance(
        potts(classes, 0.1, star_offsets((1, 4, 9))),
        Gaussians(appearance.means[downwards], appearance.whiteners[downwards]),
        features,
        rng,
        steps=min(_EM_STEPS_A_PICTURE * count, _MOST_EM_STEPS),
        rate=0.005,
        report=partial(progress, "field"),
    )
    return RegionModel(discovered_names(classes), appearance, field)


def discovered_names(count: int) -> tuple[str, ...]:
    """Return what classes are called when no label named them."""
    return tuple(f"class{index}" for index in range(count))


def read_scenes(
    pairs: Sequence[tuple[Path, Path]], classes: int, progress: Progress
) -> list[Scene]:
    """Read and check the pairs, and return those in which something is labelled."""
    if not pairs:
        raise DataError("expected a picture and its label image to learn from, got none")
    scenes, present = [], set()
    for done, (picture_path, labels_path) in enumerate(pairs, 1):
        picture = read_image(picture_path, colour=True)
        labels = read_label_image(labels_path, picture.shape)
        if (highest := labels.max(initial=0, where=labels != UNLABELLED)) >= classes:
            raise DataError(
                f"{labels_path}: expected class indices from 0 to {classes - 1}, one for each "
                f"name, or {UNLABELLED} for unlabelled, got {highest}"
            )
        labels = cv2.resize(labels, SIZE, interpolation=cv2.INTER_NEAREST_EXACT)
        if own := set(np.unique(labels).tolist()) - {UNLABELLED}:
            scenes.append(Scene(reduced(picture), labels))
            present |= own
        progress("reading", done, len(pairs), 0.0)
    if len(present) < 2:
        where = pairs[0][1] if len(pairs) == 1 else pairs[0][1].parent
        fault = f"only class {present.pop()} is" if present else "nothing is"
        raise DataError(
            f"{where}: {fault} labelled; mark two classes or more, as indices from 0 "
            f"({UNLABELLED} means unlabelled)"
        )
    return scenes


def _learn_network(
    views: Iterator[View], count: int, rng: np.random.Generator, progress: Progress
) -> Network:
    features, truth = [], []
    for done, view in enumerate(itertools.islice(views, count), 1):
        labelled = np.argwhere(view.truth.any(0))
        rows, columns = rng.permutation(labelled)[:_SITES_OF_A_VIEW].T
        features.append(view.features[:, rows, columns].T)
        truth.append(view.truth[:, rows, columns].T)
        progress("sampling", done, count, 0.0)
    return fit_network(
        np.concatenate(features),
        np.concatenate(truth),
        rng,
        hidden=HIDDEN,
        steps=_APPEARANCE_STEPS_A_VIEW * count,
        report=partial(progress, "appearance"),
    )


def _check_names(names: Sequence[str]) -> None:
    _check_count(len(names))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise DataError(f"expected a different name for each class, got {repeated[0]!r} again")


def _check_count(classes: int) -> None:
    if not 2 <= classes <= MAX_CLASSES:
        raise DataError(f"expected 2 to {MAX_CLASSES} classes, got {classes}")

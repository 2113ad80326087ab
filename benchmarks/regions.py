"""Does the field earn its place? Each Gibbs field against its appearance model alone.

    python benchmarks/regions.py SCENES [MODEL]

SCENES has classes.txt, and train/ and dev/ with images/ and masks/ in each. Everything is learned
from train and scored on dev, and the supervised model is saved if MODEL is given. Times are of the
processor, so other work on the machine hardly changes them.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from timing import milliseconds  # isort: skip
import cv2
import numpy as np

from hdtcore.arrays import Image, Integers
from hdtcore.fields.grids import softmax, star_offsets
from hdtcore.fields.homogeneous import potts
from hdtcore.fields.supervised import Example, learn_by_pseudo_likelihood
from hdtcore.learning.progress import silence
from hdtcore.masks import pair_files
from hdtcore.regions import training
from hdtcore.regions.features import site_features
from hdtcore.regions.model import RegionModel
from hdtcore.regions.parser import RegionParser, pixel_labels
from hdtcore.regions.samples import Scene, endless_views
from hdtcore.regions.scoring import Score

SIZES = ((320, 240), (1280, 720), (1920, 1080), (3840, 2160), (7680, 4320))
POTTS_PENALTY = 1.7

Learned = TypeVar("Learned")
Segmenter = Callable[[Image], Image]


def timed(name: str, learn: Callable[[], Learned]) -> Learned:
    """Learn a model and print how long that took."""
    start = time.process_time()
    model = learn()
    print(f"{name}: {time.process_time() - start:.0f} s")
    return model


def appearance_alone(model: RegionModel, picture: Image) -> Image:
    """Label by the appearance model's own chances, interpolated just as the field's are."""
    return pixel_labels(softmax(model.unaries(site_features(picture))))


def by_pseudo_likelihood(model: RegionModel, scenes: list[Scene]) -> RegionModel:
    """Return the model with the same edges, whose potentials are learned by pseudo-likelihood."""
    count = len(model.labels)
    views = endless_views(scenes, count, np.random.default_rng(0))
    examples = (Example(model.unaries(features), truth) for features, truth in views)
    start = potts(count, 0, model.field.offsets)
    field = learn_by_pseudo_likelihood(start, examples, steps=600, rate=0.015, ridge=3e-4)
    return replace(model, field=field)


def score(segment: Segmenter, scenes: list[Scene]) -> Score:
    """Score a way of labelling pictures."""
    total = Score()
    for picture, labels in scenes:
        total.add(labels, segment(picture))
    return total


def best_matching(counts: Integers) -> int:
    """Return the greatest sum of a square table with one entry from each row and each column."""
    best = {0: 0}  # by the set of columns that the rows so far have taken
    for row in counts.tolist():
        grown: dict[int, int] = {}
        for taken, total in best.items():
            for column, count in enumerate(row):
                if (wider := taken | 1 << column) != taken:
                    grown[wider] = max(grown.get(wider, 0), total + count)
        best = grown
    return max(best.values())


def main() -> None:
    """Print the figures."""
    data = Path(sys.argv[1])
    names = training.read_class_names(data / "classes.txt")
    count = len(names)
    pairs, dev_pairs = (
        pair_files(data / s / "images", data / s / "masks") for s in ("train", "dev")
    )
    train, dev = (training.read_scenes(part, count, silence) for part in (pairs, dev_pairs))

    network, model = timed(
        "training", partial(training.train_in_stages, pairs, names, seed=0, progress=silence)
    )
    if len(sys.argv) > 2:
        model.save(Path(sys.argv[2]))
    parser = RegionParser(model)
    first = replace(model, appearance=network)
    smoothed = replace(first, field=potts(count, POTTS_PENALTY, star_offsets((1,))))
    supervised: dict[str, Segmenter] = {
        "appearance alone": partial(appearance_alone, first),
        "appearance alone, after learning with the field": partial(appearance_alone, model),
        "Potts": RegionParser(smoothed).segment,
        "many offsets, pseudo-likelihood": RegionParser(by_pseudo_likelihood(first, train)).segment,
        "many offsets, marginal loss": parser.segment,
    }
    for name, segment in supervised.items():
        print(f"{name}: {score(segment, dev).cells()}")

    images = [image for image, _ in pairs]
    found = timed("EM", partial(training.discover_regions, images, count, seed=0, progress=silence))
    unsupervised: dict[str, Segmenter] = {
        "EM, appearance alone": partial(appearance_alone, found),
        "EM, many offsets": RegionParser(found).segment,
    }
    for name, segment in unsupervised.items():
        counts = score(segment, dev).confusion[:count, :count]
        print(
            f"{name}: {best_matching(counts) / counts.sum():.1%} matched one to one, "
            f"{counts.max(0).sum() / counts.sum():.1%} many to one"
        )

    for width, height in SIZES:
        frame = cv2.resize(dev[0].picture, (width, height))
        print(f"{width}x{height}: {milliseconds(partial(parser.parse, frame), 30):.1f} ms a frame")


if __name__ == "__main__":
    main()

"""Teaching an object from one example or from many."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.learning.chance import Rng
from hdtcore.learning.progress import Progress, short_stage, silence
from hdtcore.objects import plenty
from hdtcore.objects.dictionaries import classic_terms
from hdtcore.objects.labels import Example
from hdtcore.objects.model import ObjectModel
from hdtcore.objects.structure import Structure, aggregate
from hdtcore.objects.training.calibration import DEFAULT_PRESENCE, calibrate
from hdtcore.objects.training.examples import SPECIMEN_MARGIN, Frame, Specimen, tidied
from hdtcore.objects.training.potentials import learn_ratios
from hdtcore.objects.training.templates import learn_templates
from hdtcore.objects.training.variation import Change, Variations
from hdtcore.objects.training.weighting import learn_weights

_MOST_MASKS = 60
_FOR_FEW = Change(shift=1.5, turn=0.08, bend=2.5, stretch=0.1)
_FOR_MANY = Change(shift=1.5, turn=0.07, bend=0.5, stretch=0.03, transplant=0.1)

Bank = Callable[[Variations, Structure], bytes]
"""Trains a learned dictionary, and returns its graph."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """How to teach.

    Attributes:
        label: What to call the object.
        leaves: How many points of the boundary are leaves, unless the examples give points.
        bank: What trains the learned dictionary, or None for the classic one.
        seed: Of every random choice.
        progress: Told of each stage.
    """

    label: str = "object"
    leaves: int = 24
    bank: Bank | None = None
    seed: int = 0
    progress: Progress = silence


def teach(
    examples: Sequence[Example], validation: Sequence[Example] = (), lesson: Lesson | None = None
) -> ObjectModel:
    """Return a model of the object that the examples show.

    With many examples and no validation ones, every fourth is held out to choose the weights.
    """
    lesson, many = lesson or Lesson(), len(examples) >= plenty.TO_FIT
    if not examples or (lesson.bank is not None and not many):
        wanted = (
            "an example"
            if lesson.bank is None
            else f"{plenty.TO_FIT} examples for a learned dictionary"
        )
        raise ParameterError(f"expected at least {wanted}, got {len(examples)}")
    examples, validation = list(map(tidied, examples)), list(map(tidied, validation))
    if many and not validation:
        validation, examples = examples[3::4], [e for i, e in enumerate(examples) if i % 4 != 3]
    rng = np.random.default_rng(lesson.seed)
    with short_stage(lesson.progress, "matching outlines"):
        frame, first = Frame.around(examples, lesson.leaves)
        ordered = [examples[first], *examples[:first], *examples[first + 1 :]]
        variations = Variations(rng, list(map(frame.specimen, ordered)), frame.shape)
    with short_stage(lesson.progress, "the default HDT"):
        model = _default_model(rng, variations, _FOR_MANY if many else _FOR_FEW, lesson.label)
    if lesson.bank is not None:
        model = replace(model, bank=lesson.bank(variations, model.structure))
    if many:
        with short_stage(lesson.progress, "structure perceptron"):
            held_out = Variations(rng, list(map(frame.specimen, validation)), frame.shape)
            model = learn_weights(rng, model, variations, held_out, _FOR_MANY)
        with short_stage(lesson.progress, "calibration"):
            model = replace(model, presence=calibrate(model, variations, held_out))
    return model


def _default_model(rng: Rng, variations: Variations, change: Change, label: str) -> ObjectModel:
    """Return the model with a weight of 1 on every shape term, and thresholds for leaves alone."""
    specimens = variations.specimens
    templates, blank, priors = learn_templates(rng, variations)
    count = min(max(200, 8 * len(specimens)), 800)
    variants = [variations(rng, change, specimens[i % len(specimens)]) for i in range(count)]
    kept = specimens[:_MOST_MASKS]
    leaves = np.array([variant.leaves for variant in variants])
    shapes = np.concatenate([[specimen.leaves for specimen in kept], leaves[:200]])
    structure = Structure(aggregate(specimens[0].leaves), shapes, len(kept))
    prior = priors[0].astype(np.float32)
    terms = [classic_terms(variant.pixels, prior)[0] for variant in variants]
    ratios, term_weights = learn_ratios(rng, structure, terms, leaves)
    window = np.s_[2 * SPECIMEN_MARGIN : -2 * SPECIMEN_MARGIN]
    reference = specimens[0]
    return ObjectModel(
        label=label,
        bank=None,
        sizes=_sizes(specimens),
        templates=templates,
        blank=blank,
        priors=priors.astype(np.float32),
        parents=structure.parents,
        shapes=shapes,
        masks=np.array([specimen.mask[window, window] for specimen in kept]),
        ratios=ratios,
        term_weights=term_weights,
        hdt_weights=structure.hierarchy.default_weights,
        thresholds=np.where(structure.levels, 1e6, 0.0),
        presence=np.array(DEFAULT_PRESENCE),
        picture=reference.place.pixels(reference.example.image, variations.shape, 4),
        history=np.zeros((0, 4)),
    )


def _sizes(specimens: Sequence[Specimen]) -> Floats:
    zooms = [specimen.place.zoom for specimen in specimens]
    diagonals = [math.hypot(*specimen.example.mask.shape) for specimen in specimens]
    return np.array([np.percentile(zooms, 2), np.median(zooms), np.median(diagonals)])

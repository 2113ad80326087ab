"""The structured learners' part: the HDT's weights and the head's templates, on held-out plates."""

from collections.abc import Sequence

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.features.filterbank import CELL_ORIGIN, FilterBank
from hdtcore.hdt import Parse
from hdtcore.hdt.problem import ParseProblem
from hdtcore.learning.chance import Rng, pick
from hdtcore.learning.perceptron import fit_perceptron
from hdtcore.learning.svm import fit_svm
from hdtcore.plates.channels import PART_STRIDE, leaf_points
from hdtcore.plates.outline import PLATE_HDT, PRUNING, default_weights
from hdtcore.plates.problem import TilingProblem
from hdtcore.plates.strips import COLUMNS
from hdtcore.plates.sums import Sums
from hdtcore.plates.tiling import TEMPLATE_COLUMNS, characters_of, restrict
from hdtcore.plates.training.parts_net import SHAPE, plate_window
from hdtcore.plates.training.strip_samples import StripSample, StripSampler
from hdtcore.plates.training.view_samples import ViewSampler

_REGULARISATIONS = (1000.0, 100.0, 10.0)


def learn_hdt_weights(rng: Rng, parts: FilterBank, sampler: ViewSampler, count: int) -> Floats:
    """Return the averaged perceptron's weights, from `count` windows with a plate or without."""
    problem, start = ParseProblem(PLATE_HDT, PRUNING, tolerance=0.6), default_weights()
    examples: list[tuple[Floats, Parse | None]] = []
    for index in range(count):
        view = (
            plate_window(rng, sampler, hide=0.2) if index % 4 else sampler.clutter(rng, SHAPE, 10)
        )
        maps = parts(view.image[None])[0]
        if not view.targets:
            examples.append((maps, None))
        elif index % 4 and view.targets[0].exact:
            points = (leaf_points(view.targets[0].corners) - CELL_ORIGIN) / PART_STRIDE
            if truth := problem.true_parse(start, maps, points):
                examples.append((maps, truth))
    if not examples:
        return start
    return fit_perceptron(
        problem, examples, start, epochs=3, rate=0.003, lowest=PLATE_HDT.lowest_weights
    ).averaged


def learn_templates(
    rng: Rng, reader: FilterBank, templates: Floats, sampler: StripSampler, count: int
) -> Floats:
    """Return the templates refitted by the structured SVM, regularised towards the filters' own.

    Half of the real plates fit it, with renderings, and the other half choose the regularisation.
    """
    problem = TilingProblem()
    # The filters' scores are in nats. This scale asks for a margin of one nat a wrong column.
    prior = templates[:TEMPLATE_COLUMNS].ravel() / COLUMNS
    texts = sorted({plate.text or "" for plate in sampler.plates})
    choosing = set(texts[::2])
    halves = [
        [plate for plate in sampler.plates if (plate.text in choosing) == side]
        for side in (False, True)
    ]

    def examples(samples: Sequence[StripSample]) -> list[tuple[Floats, Integers]]:
        completed = []
        for sample in samples:
            features = reader(sample.strips).reshape(-1, templates.shape[1] - 1)
            x = np.pad(features, ((0, 0), (0, 1)), constant_values=1)
            truth = _true_tiling(problem.potentials(prior, x) * COLUMNS, sample)
            if truth is not None:
                completed.append((x, truth))
        return completed

    fitting = examples(
        [
            sampler.rendered(rng) if index % 2 else sampler.real(rng, pick(rng, halves[0]))
            for index in range(count)
        ]
    )
    checking = examples([sampler.real(rng, pick(rng, halves[1])) for _ in range(count // 2)])
    if not fitting:
        return templates
    fits = [
        fit_svm(problem, fitting, prior, regularisation=value, epochs=3).weights
        for value in _REGULARISATIONS
    ]
    best = min(
        fits,
        key=lambda weights: sum(
            _spelling(problem.best(weights, x)) != _spelling(y) for x, y in checking
        ),
    )
    return np.vstack([best.reshape(TEMPLATE_COLUMNS, -1) * COLUMNS, templates[TEMPLATE_COLUMNS:]])


def _true_tiling(potentials: Floats, sample: StripSample) -> Integers | None:
    """Return the likeliest segmentation that spells the text: on real plates it is latent."""
    if sample.labels is not None:
        potentials = restrict(potentials, sample.labels)
    tiling = Sums(potentials).tiling(sample.text or "")
    return tiling.template_columns(len(potentials)) if tiling else None


def _spelling(covering: Integers) -> list[int]:
    return list(characters_of(covering[covering % 3 == 1]))

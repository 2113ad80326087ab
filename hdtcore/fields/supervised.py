"""Learning a homogeneous field's potentials from labelled grids.

Pseudo-likelihood asks each site to be predicted from its neighbours' true labels. It is consistent
for a field that the labels were drawn from. But real neighbours nearly always agree, so it learns
little of what far edges say. The marginal loss asks the same of the beliefs that mean field really
has, and so learns to mend the appearance model's mistakes.
"""

import itertools
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.fields.adam import Adam, Report, unreported
from hdtcore.fields.grids import cross_entropy, softmax
from hdtcore.fields.homogeneous import Field, Gradient
from hdtcore.fields.meanfield import DAMPING, SWEEPS, sweeps_of


class Example(NamedTuple):
    """A labelled grid.

    Attributes:
        unaries: (labels, rows, columns) from the appearance model, or 0 to learn a prior alone.
        truth: The same shape, of each label's share of each site. All 0 where unlabelled.
    """

    unaries: Floats
    truth: Floats


Loss = Callable[[Field, Example], tuple[float, Gradient]]


def pseudo_likelihood_loss(field: Field, example: Example) -> tuple[float, Gradient]:
    """Return the mean of -log p(a site's label | all the others), and its gradient."""
    neighbours = field.neighbours(example.truth)
    loss, slopes = cross_entropy(softmax(field.scores(example.unaries, neighbours)), example.truth)
    return loss, field.gradient(slopes, neighbours)


def marginal_loss(field: Field, example: Example) -> tuple[float, Gradient]:
    """Return the mean of -log(a site's label's marginal by `mean_field`), and its gradient."""
    *earlier, last = sweeps_of(field, example.unaries, SWEEPS)
    loss, slopes = cross_entropy(last.marginals, example.truth)
    potentials, biases = field.gradient(slopes, last.neighbours)
    pull: Floats = np.zeros_like(slopes)  # the derivative in the beliefs after a sweep
    for neighbours, marginals in reversed(earlier):
        # Edges serve both their ends alike, so `support` is its own adjoint.
        pull = DAMPING * pull + field.support(field.neighbours(slopes)).reshape(slopes.shape)
        slopes = (1 - DAMPING) * marginals * (pull - (marginals * pull).sum(0))
        slopes[np.abs(slopes) < 1e-15] = 0  # on their way to being denormal, and slow
        gradient = field.gradient(slopes, neighbours)
        potentials, biases = potentials + gradient.potentials, biases + gradient.biases
    return loss, Gradient(potentials, biases)


def learn_field(
    field: Field,
    examples: Iterable[Example],
    loss: Loss,
    *,
    steps: int,
    rate: float,
    ridge: float = 0.0,
    report: Report = unreported,
) -> Field:
    """Return the field after gradient descent, with one example a step.

    Args:
        field: Its offsets are kept, and its parameters are the start.
        examples: Of any sizes, in random order. They may be made as they are asked for.
        loss: `pseudo_likelihood_loss` or `marginal_loss`.
        steps: How many examples to take.
        rate: About the most that a parameter moves in a step.
        ridge: The weight of half the squared potentials, beside the loss of one site.
        report: Told of each step.
    """
    adam = Adam(rate, steps, report, floor=1e-4)
    for example in itertools.islice(examples, steps):
        field.check(example.unaries)
        if example.truth.shape != example.unaries.shape:
            raise ParameterError(
                f"expected truth of shape {example.unaries.shape}, got {example.truth.shape}"
            )
        value, (potentials, biases) = loss(field, example)
        field = field.moved(adam.step(value, [potentials + ridge * field.potentials, biases]))
    return field

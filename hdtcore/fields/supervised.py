"""Learning a homogeneous field's potentials from labelled grids.

Pseudo-likelihood asks each site to be predicted from its neighbours' true labels. It is consistent
for a field that the labels were drawn from. But real neighbours nearly always agree, so it learns
little of what far edges say. The marginal loss asks the same of the beliefs that mean field really
has, and so learns to mend the appearance model's mistakes.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.fields.adam import Adam, Report, unreported
from hdtcore.fields.grids import cross_entropy, softmax
from hdtcore.fields.homogeneous import Field, Gradient
from hdtcore.fields.meanfield import DAMPING, SWEEPS, sweeps_of
from hdtcore.fields.network import Network


class Example(NamedTuple):
    """A labelled grid.

    Attributes:
        unaries: (labels, rows, columns) from the appearance model, or 0 to learn a prior alone.
        truth: The same shape, of each label's share of each site. All 0 where unlabelled.
    """

    unaries: Floats
    truth: Floats


def pseudo_likelihood_loss(field: Field, example: Example) -> tuple[float, Gradient]:
    """Return the mean of -log p(a site's label | all the others), and its gradient."""
    neighbours = field.neighbours(example.truth)
    loss, slopes = cross_entropy(softmax(field.scores(example.unaries, neighbours)), example.truth)
    return loss, field.gradient(slopes, neighbours)


def marginal_loss(field: Field, example: Example) -> tuple[float, Gradient, Floats]:
    """Return the mean of -log(the true label's marginal by `mean_field`), and its gradients.

    They are in the field's parameters and in the unaries.
    """
    sweeps = list(sweeps_of(field, example.unaries, SWEEPS))
    loss, slopes = cross_entropy(sweeps[-1].marginals, example.truth)
    before = [softmax(example.unaries), *(sweep.marginals for sweep in sweeps[:-1])]
    gradients, in_unaries = [], slopes
    pull: Floats = np.zeros_like(slopes)  # the derivative in the beliefs that a sweep read
    for index, marginals in reversed(list(enumerate(before))):
        gradients.append(field.gradient(slopes, sweeps[index].neighbours))
        # Edges serve both their ends alike, so `support` is its own adjoint.
        pull = DAMPING * pull + field.support(field.neighbours(slopes)).reshape(slopes.shape)
        slopes = (1 - DAMPING if index else 1) * marginals * (pull - (marginals * pull).sum(0))
        slopes[np.abs(slopes) < 1e-15] = 0  # on their way to being denormal, and slow
        in_unaries = in_unaries + slopes
    return loss, Gradient(*(np.sum(part, 0) for part in zip(*gradients, strict=True))), in_unaries


def learn_by_pseudo_likelihood(
    field: Field,
    examples: Iterable[Example],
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
        steps: How many examples to take.
        rate: About the most that a parameter moves in a step.
        ridge: The weight of half the squared potentials, beside the loss of one site.
        report: Told of each step.
    """
    adam = Adam(rate, steps, report, floor=1e-4)
    for example in itertools.islice(examples, steps):
        _check(field, example)
        value, (potentials, biases) = pseudo_likelihood_loss(field, example)
        field = field.moved(adam.step(value, [potentials + ridge * field.potentials, biases]))
    return field


def learn_through_mean_field(
    field: Field,
    network: Network,
    pictures: Iterable[tuple[Floats, Floats]],
    *,
    steps: int,
    rate: float,
    network_rate: float,
    ridge: float = 0.0,
    report: Report = unreported,
) -> tuple[Field, Network]:
    """Return the field and its appearance model after both descend the marginal loss.

    Each picture is its (features, rows, columns) and its truth. `network_rate` is the network's
    `rate`, and the other arguments are those of `learn_by_pseudo_likelihood`.
    """
    adam, network_adam = (
        Adam(rate, steps, report, floor=1e-4),
        Adam(network_rate, steps, floor=1e-4),
    )
    for features, truth in itertools.islice(pictures, steps):
        activations = network.activations(features.reshape(len(features), -1))
        example = Example(activations[-1].reshape(-1, *features.shape[1:]), truth)
        _check(field, example)
        loss, (potentials, biases), slopes = marginal_loss(field, example)
        field = field.moved(adam.step(loss, [potentials + ridge * field.potentials, biases]))
        gradients = network.gradients(activations, slopes.reshape(len(slopes), -1))
        network = Network(tuple(map(np.add, network.layers, network_adam.step(loss, gradients))))
    return field, network


def _check(field: Field, example: Example) -> None:
    field.check(example.unaries)
    if example.truth.shape != example.unaries.shape:
        raise ParameterError(
            f"expected truth of shape {example.unaries.shape}, got {example.truth.shape}"
        )

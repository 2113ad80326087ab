"""The structure perceptron (Collins, 2002; section V of Zhu, Chen and Yuille)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.learning.contract import Input, Problem, Structure


@dataclass(frozen=True, slots=True)
class PerceptronFit:
    """After each epoch: the mean of the weights so far and the last ones; and its mean loss."""

    by_epoch: list[tuple[Floats, Floats]]
    losses: list[float]

    @property
    def averaged(self) -> Floats:
        """The mean of the weights over all steps."""
        return self.by_epoch[-1][0]

    @property
    def plain(self) -> Floats:
        """The last weights."""
        return self.by_epoch[-1][1]


def fit_perceptron(
    problem: Problem[Input, Structure],
    examples: Sequence[tuple[Input, Structure]],
    start: Floats,
    *,
    epochs: int = 5,
    rate: float = 1.0,
    lowest: Floats | None = None,
    seed: int = 0,
) -> PerceptronFit:
    """Move the weights towards the truth's features wherever the search gets an example wrong.

    Args:
        problem: The model.
        examples: Inputs and their true structures.
        start: The first weights.
        epochs: Passes over the examples, each in a new order.
        rate: The size of a step against `start`. It has no effect when `start` is zero.
        lowest: A bound below each weight.
        seed: Of the order.
    """
    if not examples or epochs < 1:
        raise ParameterError(f"expected examples and epochs, got {len(examples)} and {epochs}")
    rng = np.random.default_rng(seed)
    weights, total, fit = start.astype(np.float64), np.zeros(len(start)), PerceptronFit([], [])
    for epoch in range(1, epochs + 1):
        suffered = 0.0
        for index in rng.permutation(len(examples)):
            x, truth = examples[index]
            guess = problem.best(weights, x)
            if loss := problem.loss(truth, guess):
                suffered += loss
                weights += rate * (problem.features(x, truth) - problem.features(x, guess))
                if lowest is not None:
                    np.maximum(weights, lowest, out=weights)
            total += weights
        fit.losses.append(suffered / len(examples))
        fit.by_epoch.append((total / (epoch * len(examples)), weights.copy()))
    return fit

"""The margin-rescaled structured SVM.

Block-coordinate Frank-Wolfe (Lacoste-Julien et al., 2013) minimises, over m examples,

    λ/2 |w - prior|² + 1/m Σ max_y [loss(truth, y) + w·features(x, y) - w·features(x, truth)]
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.learning.contract import Input, Problem, Structure


@dataclass(frozen=True, slots=True)
class SvmFit:
    """The weights, and for each epoch an estimate of how far the objective is from its minimum."""

    weights: Floats
    gaps: list[float]


def fit_svm(
    problem: Problem[Input, Structure],
    examples: Sequence[tuple[Input, Structure]],
    prior: Floats,
    *,
    regularisation: float,
    lowest: Floats | float = -np.inf,
    epochs: int = 10,
    seed: int = 0,
) -> SvmFit:
    """Fit weights under which each truth beats every rival by that rival's loss.

    Args:
        problem: The model.
        examples: Inputs and their true structures.
        prior: The weights that the regulariser pulls towards, and the start.
        regularisation: λ. Larger stays closer to the prior.
        lowest: A bound below each weight.
        epochs: Passes over the examples, each in a new order.
        seed: Of the order.
    """
    if not examples or epochs < 1 or regularisation <= 0:
        raise ParameterError(
            f"expected examples, epochs and regularisation above 0, got {len(examples)}, "
            f"{epochs} and {regularisation}"
        )
    rng, count = np.random.default_rng(seed), len(examples)
    shift, gaps = np.zeros(len(prior)), []
    # Each example's share of the shift and of the dual's linear term. Most examples never have one.
    shares: dict[int, tuple[Floats, float]] = {}
    nothing = (np.zeros(len(prior)), 0.0)
    for _ in range(epochs):
        gaps.append(0.0)
        for index in rng.permutation(count).tolist():
            x, truth = examples[index]
            weights = np.maximum(prior + shift, lowest)
            rival = problem.most_violating(weights, x, truth)
            difference = problem.features(x, truth) - problem.features(x, rival)
            share, linear = shares.get(index, nothing)
            direction = difference / (regularisation * count) - share
            linear_step = (problem.loss(truth, rival) - float(prior @ difference)) / count - linear
            gap = linear_step - regularisation * float(direction @ (weights - prior))
            if gap > 0:
                step = gap / max(gap, regularisation * float(direction @ direction))
                shares[index] = (share + step * direction, linear + step * linear_step)
                shift += step * direction
                gaps[-1] += gap
    return SvmFit(np.maximum(prior + shift, lowest), gaps)

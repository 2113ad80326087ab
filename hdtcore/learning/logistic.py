"""Logistic regression, for turning scores into probabilities."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError

Odds = TypeVar("Odds", float, Floats)


def sigmoid(log_odds: Odds) -> Odds:
    """Return a probability, or an array of them."""
    return 0.5 + 0.5 * np.tanh(log_odds / 2)  # type: ignore[no-any-return]


def chance(weights: Floats, cues: Sequence[float]) -> float:
    """Return a logistic model's probability."""
    return float(sigmoid(np.dot(weights, cues)))


def fit_logistic(
    cues: Floats, outcomes: Floats, *, ridge: Floats | float = 1.0, prior: Floats | float = 0.0
) -> Floats:
    """Return the weights w for which sigmoid(cues @ w) best predicts outcomes of 0 or 1.

    Args:
        cues: (examples, features).
        outcomes: (examples,).
        ridge: The precision of a Gaussian prior on each weight, which keeps them finite.
        prior: Its mean.
    """
    if cues.ndim != 2 or outcomes.shape != cues.shape[:1]:
        raise ParameterError(
            f"expected an outcome for each row of cues, got {outcomes.shape} and {cues.shape}"
        )
    weights = np.zeros(cues.shape[1])
    for _ in range(30):  # Newton's method
        predicted = sigmoid(cues @ weights)
        curvature = (cues.T * predicted * (1 - predicted)) @ cues + ridge * np.eye(len(weights))
        slope = cues.T @ (predicted - outcomes) + ridge * (weights - prior)
        weights -= (step := np.linalg.solve(curvature, slope))
        if np.abs(step).max() < 1e-6:
            break
    return weights

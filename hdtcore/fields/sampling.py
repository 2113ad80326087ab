"""Gibbs sampling of a homogeneous field."""

import math

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.compiling import kernel
from hdtcore.errors import ParameterError
from hdtcore.fields.homogeneous import Field


def gibbs_sweeps(
    field: Field, unaries: Floats, labels: Integers, rng: np.random.Generator, *, sweeps: int = 1
) -> Integers:
    """Return the (rows, columns) labels after each site in turn is drawn given the rest.

    With unaries of 0 the chain samples the prior, and otherwise the posterior.
    """
    field.check(unaries)
    if labels.shape != unaries.shape[1:] or labels.min() < 0 or labels.max() >= len(unaries):
        raise ParameterError(
            f"expected {unaries.shape[1:]} labels from 0 to {len(unaries) - 1}, "
            f"got {labels.shape} from {labels.min()} to {labels.max()}"
        )
    own = np.ascontiguousarray(unaries.transpose(1, 2, 0) + field.biases, np.float64)
    offsets = np.concatenate([field.offsets, -field.offsets]).astype(np.int64)
    tables = np.ascontiguousarray(np.concatenate([field.potentials.mT, field.potentials]), float)
    chain = np.array(labels, np.int64, order="C")
    for _ in range(sweeps):
        _sweep(chain, own, offsets, tables, rng.random(labels.shape))
    return chain


@kernel()
def _sweep(labels: Integers, own: Floats, offsets: Integers, tables: Floats, luck: Floats) -> None:
    rows, columns, count = own.shape
    scores = np.empty(count)
    for row in range(rows):
        for column in range(columns):
            for label in range(count):
                scores[label] = own[row, column, label]
            for edge in range(len(offsets)):
                down, across = row + offsets[edge, 0], column + offsets[edge, 1]
                if 0 <= down < rows and 0 <= across < columns:
                    other = labels[down, across]
                    for label in range(count):
                        scores[label] += tables[edge, other, label]
            top, total = scores.max(), 0.0
            for label in range(count):
                total += math.exp(scores[label] - top)
                scores[label] = total
            drawn = 0
            while drawn < count - 1 and scores[drawn] <= luck[row, column] * total:
                drawn += 1
            labels[row, column] = drawn

"""Posterior marginals of a homogeneous field, by the mean field approximation."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.fields.grids import softmax
from hdtcore.fields.homogeneous import Field

SWEEPS = 5
DAMPING = 0.3
"""The share of its old belief that a site keeps. All move at once, and could oscillate without."""


class Sweep(NamedTuple):
    """One update of every site: the beliefs that it read, and the marginals that they imply."""

    neighbours: Floats
    marginals: Floats


def mean_field(field: Field, unaries: Floats, *, sweeps: int = SWEEPS) -> Floats:
    """Return each label's chance at each site, given (labels, rows, columns) of log-likelihoods."""
    marginals = softmax(unaries) if sweeps < 1 else unaries
    for sweep in sweeps_of(field, unaries, sweeps):
        marginals = sweep.marginals
    return marginals


def sweeps_of(field: Field, unaries: Floats, count: int) -> Iterator[Sweep]:
    """Yield each update, starting from the beliefs of the appearance model alone."""
    field.check(unaries)
    unaries = unaries.astype(np.float32)
    beliefs = softmax(unaries)
    for _ in range(count):
        neighbours = field.neighbours(beliefs)
        marginals = softmax(field.scores(unaries, neighbours))
        beliefs = DAMPING * beliefs + (1 - DAMPING) * marginals
        yield Sweep(neighbours, marginals)

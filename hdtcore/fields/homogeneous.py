"""The homogeneous field, of which the Potts model is a special case.

    log p(s | x) = sum over sites i of [unaries(s_i, i) + biases(s_i)
                                        + sum over edges e of potentials(e, s_i, s_(i + offset e))]

up to a constant. The unaries are the appearance model's v(s_i, x).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.fields.grids import gather

NEAREST = np.array([(0, 1), (1, 0)])
"""The offsets that join a site to its four nearest neighbours."""


class Gradient(NamedTuple):
    """A derivative in each of a field's parameters."""

    potentials: Floats
    biases: Floats


@dataclass(frozen=True)
class Field:
    """The part of a field that does not depend on the picture.

    Attributes:
        offsets: (edges, 2) from a site to its neighbour. Each edge serves both its ends.
        potentials: (edges, labels, labels), by the site's label and then the neighbour's.
        biases: (labels,).
    """

    offsets: Integers
    potentials: Floats
    biases: Floats

    def __post_init__(self) -> None:
        edges, count = len(self.offsets), len(self.biases)
        shapes = self.offsets.shape, self.potentials.shape, self.biases.shape
        if shapes != ((edges, 2), (edges, count, count), (count,)) or not edges * count:
            raise ParameterError(
                f"expected shapes (edges, 2), (edges, labels, labels) and (labels,), got {shapes}"
            )
        if not self.offsets.any(1).all():
            raise ParameterError("expected edges between different sites, got an offset of 0")

    def check(self, maps: Floats) -> None:
        """Raise ParameterError unless these are finite maps, one for each label."""
        if maps.ndim != 3 or len(maps) != len(self.biases) or not maps.size:
            raise ParameterError(
                f"expected {len(self.biases)} labels by rows by columns, got {maps.shape}"
            )
        if not np.isfinite(maps).all():
            raise ParameterError("expected finite maps, got NaN or infinity")

    def neighbours(self, beliefs: Floats) -> Floats:
        """Return the beliefs at the far end of every edge of every site."""
        return gather(beliefs, np.concatenate([self.offsets, -self.offsets]))

    def support(self, neighbours: Floats) -> Floats:
        """Return the (labels, sites) expected potential of each label, over a site's edges."""
        return self._couplings @ neighbours

    def scores(self, unaries: Floats, neighbours: Floats) -> Floats:
        """Return maps of each label's log-chance given the neighbours, up to a constant."""
        prior = self.support(neighbours) + self.biases.astype(np.float32)[:, None]
        return unaries + prior.reshape(unaries.shape)

    def gradient(self, slopes: Floats, neighbours: Floats) -> Gradient:
        """Carry a derivative in `scores` back to the parameters."""
        count = len(self.biases)
        flat = slopes.reshape(count, -1)
        ahead, behind = (neighbours @ flat.T).reshape(2, -1, count, count)
        return Gradient(ahead.mT + behind, flat.sum(1))

    def frequencies(self, beliefs: Floats) -> Gradient:
        """Return how often each pair of labels and each label occurs, for each site.

        Of one-hot maps these are the joint features. The gradient of the log-likelihood is their
        expectation given the data less their expectation under the field alone.
        """
        pairs, singles = self.gradient(beliefs / beliefs[0].size, self.neighbours(beliefs))
        return Gradient(pairs / 2, singles)  # each edge was counted from both ends

    def moved(self, steps: Sequence[Floats]) -> "Field":
        """Return the field with steps added to its potentials and its biases."""
        return Field(self.offsets, self.potentials + steps[0], self.biases + steps[1])

    @cached_property
    def _couplings(self) -> Floats:
        both_ways = np.concatenate([self.potentials, self.potentials.mT])
        return both_ways.transpose(1, 0, 2).reshape(len(self.biases), -1).astype(np.float32)


def potts(labels: int, penalty: float, offsets: Integers = NEAREST) -> Field:
    """Return the field in which neighbours pay `penalty` if their labels differ."""
    potentials = np.tile(penalty * (np.eye(labels) - 1), (len(offsets), 1, 1))
    return Field(offsets, potentials, np.zeros(labels))

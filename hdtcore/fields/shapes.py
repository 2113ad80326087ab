"""The field with latent variables, as a model of the shapes of masks.

Every pixel has a label s_i, -1 or 1, and a latent state y_i. Edges join only labels to states:

    log p(s, y) = sum over pixels j of [bias * s_j + state_biases(y_j)
                                        + sum over edges e of filters(y_j, e) * s_(j + offset e)]

up to a constant. A state is a vote for one piece of outline round its pixel, so summing the states
out leaves a prior on whole patches, which no potential on pairs of labels could express. Given the
labels the states are independent, and the reverse.
"""

from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.fields.grids import gather, scatter, softmax

SWEEPS = 10


@dataclass(frozen=True, slots=True)
class ShapeField:
    """A prior on masks.

    Attributes:
        offsets: (edges, 2) from a state to the labels that it sees.
        filters: (states, edges).
        state_biases: (states,).
        bias: Half the log-odds that a pixel is the object's, before any state's vote.
    """

    offsets: Integers
    filters: Floats
    state_biases: Floats
    bias: float

    def __post_init__(self) -> None:
        edges, states = len(self.offsets), len(self.state_biases)
        shapes = self.offsets.shape, self.filters.shape, self.state_biases.shape
        if shapes != ((edges, 2), (states, edges), (states,)) or not edges * states:
            raise ParameterError(
                f"expected shapes (edges, 2), (states, edges) and (states,), got {shapes}"
            )

    def patches(self, signs: Floats) -> Floats:
        """Return the (edges, pixels) labels that each state sees, of (rows, columns) in -1 to 1."""
        return gather(signs[None], self.offsets)

    def state_chances(self, patches: Floats) -> Floats:
        """Return the (states, pixels) chances given the labels."""
        scores = self.filters.astype(np.float32) @ patches
        scores += self.state_biases.astype(np.float32)[:, None]
        return softmax(scores)

    def expected_signs(self, states: Floats, log_odds: Floats) -> Floats:
        """Return each label's mean, given (states, pixels) and the appearance's log-odds."""
        votes = (self.filters.T.astype(np.float32) @ states).reshape(-1, *log_odds.shape)
        return np.tanh(scatter(votes, self.offsets) + self.bias + log_odds / 2)


def foreground_chances(field: ShapeField, log_odds: Floats, *, sweeps: int = SWEEPS) -> Floats:
    """Return the chance that each pixel is the object's, by mean field.

    Args:
        field: From `learn_shapes`, on masks of the same scale.
        log_odds: (rows, columns) of log p(pixel | object) - log p(pixel | background). An infinite
            one fixes its pixel.
        sweeps: Each can move the outline by about a pixel.
    """
    if log_odds.ndim != 2 or not log_odds.size or np.isnan(log_odds).any():
        raise ParameterError(f"expected (rows, columns) of log-odds, no NaN, got {log_odds.shape}")
    log_odds = log_odds.astype(np.float32)
    signs: Floats = np.tanh(log_odds / 2)
    for _ in range(sweeps):
        signs = field.expected_signs(field.state_chances(field.patches(signs)), log_odds)
    return (signs + 1) / 2

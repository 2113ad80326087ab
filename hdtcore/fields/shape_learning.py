"""Learning the latent shape field from masks. No state is ever seen, so this is EM as well."""

from collections.abc import Sequence

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.errors import ParameterError
from hdtcore.fields.adam import Adam, Report, unreported
from hdtcore.fields.grids import one_hot
from hdtcore.fields.shapes import ShapeField

_CROP = 48
_CHAIN_SWEEPS = 3
_RATE, _RIDGE = 0.01, 1e-3


def learn_shapes(
    masks: Sequence[Flags],
    *,
    seed: int = 0,
    states: int = 16,
    reach: int = 2,
    steps: int = 1500,
    report: Report = unreported,
) -> ShapeField:
    """Return a shape field, by contrastive divergence on crops round the masks' outlines.

    Args:
        masks: Boolean (rows, columns), of any sizes, with the objects at one scale.
        seed: The same seed gives the same field.
        states: How many values a latent variable has.
        reach: The radius in pixels of the disc of labels that it sees. With a wider one, mean field
            is slower and can be caught by speckle.
        steps: Of gradient ascent.
        report: Told of each step. The loss is the share of pixels that the chain changed.
    """
    if not masks or any(m.ndim != 2 or m.dtype != np.bool_ or not m.any() for m in masks):
        raise ParameterError("expected one boolean (rows, columns) mask or more, and none empty")
    if min(states, reach) < 1:
        raise ParameterError(f"expected states and reach of 1 or more, got {states} and {reach}")
    rng = np.random.default_rng(seed)
    square = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    offsets = square[(square * square).sum(1) <= reach * (reach + 1)]
    field = ShapeField(offsets, rng.normal(0, 0.01, (states, len(offsets))), np.zeros(states), 0.0)
    padded = [np.pad(mask, _CROP // 2) for mask in masks]
    outlines = [np.argwhere(mask[1:] != mask[:-1]) - _CROP // 2 + (1, 0) for mask in padded]
    adam = Adam(_RATE, steps, report, floor=1e-4)
    for index in rng.integers(len(masks), size=steps):
        top, left = rng.choice(outlines[index])
        seen = 2 * padded[index][top : top + _CROP, left : left + _CROP].astype(np.float32) - 1
        drawn = seen
        for _ in range(_CHAIN_SWEEPS):
            drawn = resample(field, drawn, rng)
        filters, state_biases, bias = (
            model - data
            for model, data in zip(statistics(field, drawn), statistics(field, seen), strict=True)
        )
        moves = adam.step(
            float((drawn != seen).mean()), [filters + _RIDGE * field.filters, state_biases, bias]
        )
        field = ShapeField(
            offsets,
            field.filters + moves[0],
            field.state_biases + moves[1],
            field.bias + moves[2].item(),
        )
    return field


def statistics(field: ShapeField, signs: Floats) -> list[Floats]:
    """Return the joint features for each pixel, expected over the states given labels of -1 and 1.

    They are those of the filters, the states' biases and the bias. The log-likelihood's gradient is
    their value for a mask less their mean over the field's own samples.
    """
    patches = field.patches(signs)
    states = field.state_chances(patches)
    return [states @ patches.T / signs.size, states.mean(1), signs.mean().reshape(1)]


def resample(field: ShapeField, signs: Floats, rng: np.random.Generator) -> Floats:
    """Return the labels after a sweep of Gibbs sampling: all the states, then all the labels."""
    chances = field.state_chances(field.patches(signs))
    picks = (chances[:-1].cumsum(0) <= rng.random(signs.size, np.float32)).sum(0)
    means = field.expected_signs(one_hot(picks, len(chances)), np.zeros_like(signs))
    return np.where(rng.uniform(-1, 1, signs.shape) < means, np.float32(1), np.float32(-1))

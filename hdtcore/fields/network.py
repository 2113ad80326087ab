"""A discriminative appearance model: a small perceptron over one site's features."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError
from hdtcore.fields.adam import Adam, Report, unreported
from hdtcore.fields.grids import cross_entropy, softmax

_BATCH, _RATE, _DECAY = 256, 4e-3, 1e-4


@dataclass(frozen=True, slots=True)
class Network:
    """Layers of (outputs, inputs + 1) with the biases last, and rectifiers between them."""

    layers: tuple[Floats, ...]

    def __post_init__(self) -> None:
        pairs = itertools.pairwise(self.layers)
        if not self.layers or any(len(low) + 1 != high.shape[1] for low, high in pairs):
            shapes = [layer.shape for layer in self.layers]
            raise ParameterError(f"expected layers that each feed the next, got {shapes}")

    def unaries(self, features: Floats) -> Floats:
        """Return each label's log-chance, up to a constant, given (features, rows, columns)."""
        scores = self.activations(features.reshape(len(features), -1))[-1]
        return scores.reshape(-1, *features.shape[1:])

    def activations(self, features: Floats) -> list[Floats]:
        """Return the (features, sites) and then every layer's outputs."""
        values = [features]
        for layer in self.layers:
            output = layer[:, :-1] @ values[-1]
            output += layer[:, -1:]
            values.append(output if layer is self.layers[-1] else np.maximum(output, 0, out=output))
        return values

    def gradients(self, activations: Sequence[Floats], slopes: Floats) -> list[Floats]:
        """Carry a (labels, sites) derivative in the outputs back to each layer."""
        gradients = []
        for index, below in reversed(list(enumerate(activations[:-1]))):
            gradients.append(np.column_stack([slopes @ below.T, slopes.sum(1)]))
            if index:
                slopes = (self.layers[index][:, :-1].T @ slopes) * (below > 0)
        return gradients[::-1]


def network_loss(network: Network, features: Floats, truth: Floats) -> tuple[float, list[Floats]]:
    """Return the cross-entropy of (labels, sites) shares, and its gradient in each layer."""
    activations = network.activations(features)
    loss, slopes = cross_entropy(softmax(activations[-1]), truth)
    return loss, network.gradients(activations, slopes)


def fit_network(
    features: Floats,
    truth: Floats,
    rng: np.random.Generator,
    *,
    hidden: Sequence[int],
    steps: int,
    report: Report = unreported,
) -> Network:
    """Learn from (sites, features) and (sites, labels) shares, with these hidden sizes."""
    if features.ndim != 2 or truth.ndim != 2 or not 0 < len(features) == len(truth):
        raise ParameterError(
            f"expected a row of shares for each of features, got {truth.shape}, {features.shape}"
        )
    mean, spread = features.mean(0), features.std(0) + 1e-2
    sizes = itertools.pairwise([features.shape[1], *hidden, truth.shape[1]])
    layers = [rng.standard_normal((out, into + 1), np.float32) / into**0.5 for into, out in sizes]
    network, adam = Network(tuple(layers)), Adam(_RATE, steps, report)
    for _ in range(steps):
        batch = rng.integers(len(features), size=_BATCH)
        loss, slopes = network_loss(network, ((features[batch] - mean) / spread).T, truth[batch].T)
        decayed = [slope + _DECAY * layer for slope, layer in zip(slopes, layers, strict=True)]
        for layer, step in zip(layers, adam.step(loss, decayed), strict=True):
            layer += step
            layer[np.abs(layer) < 1e-12] = 0  # dead units decay to denormals, which are slow
    # The first layer takes over the scaling of the features.
    layers[0][:, :-1] /= spread
    layers[0][:, -1] -= layers[0][:, :-1] @ mean
    return network

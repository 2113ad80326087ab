"""Learning from pictures with no labels, by EM."""

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ParameterError
from hdtcore.fields.adam import Adam, Report, unreported
from hdtcore.fields.gaussians import Gaussians, fit_gaussians
from hdtcore.fields.grids import one_hot
from hdtcore.fields.homogeneous import Field, Gradient
from hdtcore.fields.meanfield import mean_field
from hdtcore.fields.sampling import gibbs_sweeps

_CLUSTER_SITES, _CLUSTER_STARTS, _CLUSTER_ROUNDS = 4000, 5, 20
_STEPS_A_ROUND = 25


def cluster(features: Floats, labels: int, rng: np.random.Generator) -> Gaussians:
    """Return a start for EM, by k-means on (pictures, features, rows, columns)."""
    _check(features)
    points = np.moveaxis(features, 1, 0).reshape(features.shape[1], -1)
    points = points[:, rng.integers(points.shape[1], size=_CLUSTER_SITES)]
    scaled = (points / (points.std(1, keepdims=True) + 1e-6)).T.astype(float)
    tries = [_k_means(scaled, labels, rng) for _ in range(_CLUSTER_STARTS)]
    return fit_gaussians(points, one_hot(min(tries, key=lambda tried: tried[0])[1], labels))


def learn_appearance(
    field: Field,
    appearance: Gaussians,
    features: Floats,
    *,
    rounds: int,
    report: Report = unreported,
) -> Gaussians:
    """Return the appearance model after EM under a fixed field, such as a Potts model.

    The features are (pictures, features, rows, columns). The E-step is by mean field.
    """
    _check(features)
    for done in range(rounds):
        unaries = np.array([appearance.unaries(picture) for picture in features])
        marginals = np.array([mean_field(field, picture) for picture in unaries])
        appearance = fit_gaussians(features.swapaxes(0, 1), marginals.swapaxes(0, 1))
        report(done + 1, rounds, -float((marginals * unaries).sum(1).mean()))
    return appearance


def learn_field_and_appearance(
    field: Field,
    appearance: Gaussians,
    features: Floats,
    rng: np.random.Generator,
    *,
    steps: int,
    rate: float,
    report: Report = unreported,
) -> tuple[Field, Gaussians]:
    """Return both parts of the model after stochastic EM from these.

    Mean field treats neighbours as independent, so it cannot give the marginals of pairs that the
    potentials need. Each picture has a Gibbs chain on its posterior and one more runs on the prior.
    They carry on from step to step, since the model moves slowly.
    """
    _check(features)
    count = len(field.biases)
    chains = np.array([appearance.unaries(picture).argmax(0) for picture in features])
    prior, blank = chains[0].copy(), np.zeros((count, *chains.shape[1:]), np.float32)
    adam = Adam(rate, steps, report, floor=1e-3)
    for step in range(steps):
        index = rng.integers(len(features))
        unaries = appearance.unaries(features[index])
        chains[index] = gibbs_sweeps(field, unaries, chains[index], rng, sweeps=2)
        prior = gibbs_sweeps(field, blank, prior, rng, sweeps=2)
        loss = -float(np.take_along_axis(unaries, chains[index][None], 0).mean())
        field = field.moved(adam.step(loss, likelihood_gradient(field, chains[index], prior)))
        if (step + 1) % max(_STEPS_A_ROUND, len(features)) == 0:
            appearance = fit_gaussians(features.swapaxes(0, 1), one_hot(chains, count))
    return field, appearance


def likelihood_gradient(field: Field, posterior: Integers, prior: Integers) -> Gradient:
    """Estimate the gradient of -log p(picture) for each site, from a sample of each chain."""
    count = len(field.biases)
    seen, expected = (field.frequencies(one_hot(labels, count)) for labels in (posterior, prior))
    return Gradient(expected.potentials - seen.potentials, expected.biases - seen.biases)


def _check(features: Floats) -> None:
    if features.ndim != 4 or not features.size:
        raise ParameterError(f"expected (pictures, features, rows, columns), got {features.shape}")


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> tuple[float, Integers]:
    """Return the squared error, less a constant, and each point's cluster."""
    centres = points[rng.integers(len(points), size=count)]
    for _ in range(_CLUSTER_ROUNDS):
        distances = (centres * centres).sum(1) - 2 * points @ centres.T
        nearest = distances.argmin(1)
        members = one_hot(nearest, count)
        sizes = members.sum(1, keepdims=True)
        fresh = points[rng.integers(len(points), size=count)]
        centres = np.where(sizes > 0, members @ points / np.maximum(sizes, 1), fresh)
    return float(distances.min(1).sum()), nearest

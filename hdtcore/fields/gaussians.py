"""A generative appearance model: a Gaussian over each label's features."""

from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ParameterError

_LEAST_VARIANCE = 1e-2  # of a feature's variance over all labels, so that none collapses to a point


@dataclass(frozen=True, slots=True)
class Gaussians:
    """One Gaussian for each label.

    Attributes:
        means: (labels, features).
        whiteners: (labels, features, features), each of which makes its label's covariance 1.
    """

    means: Floats
    whiteners: Floats

    def __post_init__(self) -> None:
        wanted = (*self.means.shape, self.means.shape[-1])
        if self.whiteners.shape != wanted or not np.linalg.slogdet(self.whiteners).sign.all():
            raise ParameterError(f"expected invertible whiteners of shape {wanted}")

    def unaries(self, features: Floats) -> Floats:
        """Return each label's log-density, up to a constant, given (features, rows, columns)."""
        white = self.whiteners @ (features.reshape(len(features), -1) - self.means[..., None])
        scores = np.linalg.slogdet(self.whiteners).logabsdet[:, None] - (white * white).sum(1) / 2
        return np.asarray(scores, np.float32).reshape(-1, *features.shape[1:])


def fit_gaussians(features: Floats, shares: Floats) -> Gaussians:
    """Return the likeliest Gaussians, given (features, ...) and each label's (labels, ...) share.

    With true labels this is supervised learning, and with posterior marginals it is EM's M-step.
    """
    if features.shape[1:] != shares.shape[1:] or not features.size:
        raise ParameterError(
            f"expected features and shares at the same sites, got {features.shape}, {shares.shape}"
        )
    points = features.reshape(len(features), -1).astype(float)
    least = np.diag(_LEAST_VARIANCE * points.var(1) + 1e-6)
    means, whiteners = [], []
    for weights in shares.reshape(len(shares), -1) + 1e-9:  # a label with no site takes them all
        means.append(points @ weights / weights.sum())
        centred = points - means[-1][:, None]
        covariance = (centred * weights) @ centred.T / weights.sum() + least
        whiteners.append(np.linalg.inv(np.linalg.cholesky(covariance)))
    return Gaussians(np.array(means), np.array(whiteners))

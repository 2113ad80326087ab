"""Adam (Kingma and Ba, 2015) on numpy arrays, for learners that must not need PyTorch."""

from collections.abc import Callable, Sequence

import numpy as np

from hdtcore.arrays import Floats

Report = Callable[[int, int, float], None]
"""Called with a learner's steps done, its steps in all, and the recent loss."""

_MOMENTUM, _MEMORY = 0.9, 0.99


def unreported(done: int, steps: int, loss: float) -> None:
    """Take a learner's progress when nobody is watching."""


class Adam:
    """Turns gradients into steps downhill, at a rate that falls in a straight line to 0."""

    def __init__(
        self, rate: float, steps: int, report: Report = unreported, *, floor: float = 1e-8
    ) -> None:
        """Gradients much smaller than `floor` take steps in proportion, and not of full size."""
        self._rate, self._steps, self._report, self._floor = rate, steps, report, floor
        self._done, self._loss = 0, 0.0
        self._moments: list[Floats] = []

    def step(self, loss: float, gradients: Sequence[Floats]) -> list[Floats]:
        """Return what to add to each parameter."""
        self._moments = self._moments or [np.zeros((2, *g.shape), np.float32) for g in gradients]
        rate = self._rate * (1 - self._done / self._steps)
        self._done += 1
        rate *= (1 - _MEMORY**self._done) ** 0.5 / (1 - _MOMENTUM**self._done)
        steps = []
        for gradient, (mean, square) in zip(gradients, self._moments, strict=True):
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient * gradient - square)
            steps.append(-rate * mean / (np.sqrt(square) + self._floor))
        self._loss += (loss - self._loss) / min(self._done, 100)
        self._report(self._done, self._steps, self._loss)
        return steps

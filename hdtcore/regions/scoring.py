"""Scoring segmentations against label images. Unlabelled pixels do not count."""

from dataclasses import dataclass, field

import numpy as np

from hdtcore.arrays import Image, Integers
from hdtcore.errors import ParameterError
from hdtcore.masks import UNLABELLED

POOR_ACCURACY = 0.7
"""A picture with less of it right is listed among the mistakes."""

_INDICES = UNLABELLED + 1
_HEADINGS = {
    "pixel_accuracy": "pixel accuracy",
    "mean_class_accuracy": "class accuracy",
    "mean_iou": "mean IoU",
}


@dataclass(slots=True)
class Score:
    """Counts over some files.

    Attributes:
        files: Pictures scored.
        confusion: Labelled pixels by true class and then by predicted class.
        mistakes: A line about each picture that was labelled poorly.
    """

    files: int = 0
    confusion: Integers = field(default_factory=lambda: np.zeros((UNLABELLED, _INDICES), np.int64))
    mistakes: list[str] = field(default_factory=list)

    def add(self, truth: Image, predicted: Image, name: str | None = None) -> None:
        """Score one picture's uint8 class indices. `name` is what its mistake is listed under."""
        if truth.shape != predicted.shape or not truth.dtype == predicted.dtype == np.uint8:
            raise ParameterError(
                f"expected uint8 labels of one shape, got {truth.dtype} {truth.shape} "
                f"and {predicted.dtype} {predicted.shape}"
            )
        self.files += 1
        pairs = truth.astype(np.uint16) * _INDICES + predicted
        counts = np.bincount(pairs.ravel(), minlength=_INDICES**2).reshape(_INDICES, -1)[:-1]
        self.confusion += counts
        if counts.trace() < POOR_ACCURACY * counts.sum():
            accuracy = counts.trace() / counts.sum()
            self.mistakes.append(
                f"{name or f'picture {self.files}'}: {accuracy:.1%} of pixels right"
            )

    def figures(self) -> dict[str, float | None]:
        """Return every figure by name, as shares of 1. Means are over the classes in the labels."""
        right, true = self.confusion.diagonal(), self.confusion.sum(1)
        if not (present := true > 0).any():
            return {"files": self.files, **dict.fromkeys(_HEADINGS)}
        either = true + self.confusion.sum(0)[:-1] - right
        return {
            "files": self.files,
            "pixel_accuracy": float(right.sum() / true.sum()),
            "mean_class_accuracy": float(np.mean(right[present] / true[present])),
            "mean_iou": float(np.mean(right[present] / either[present])),
        }

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading. With no labelled pixel, the figures are empty."""
        figures = self.figures()
        return {"files": str(self.files)} | {
            heading: "" if figures[name] is None else f"{figures[name]:.1%}"
            for name, heading in _HEADINGS.items()
        }

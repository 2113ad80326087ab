"""Scoring objects against masks, boxes or points, by the measures of Zhu, Chen and Yuille."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.geometry import Box, mask_overlap, overlap
from hdtcore.results import Object

_HEADINGS = {
    "detection": "detection",
    "pixel_accuracy": "pixel accuracy",
    "precision": "precision",
    "recall": "recall",
    "iou": "IoU",
    "leaf_error": "leaf error",
    "false": "false",
}


@dataclass(slots=True)
class Score:
    """Means over pictures, of the best object in each.

    An object is detected when its mask and the true one, or else their boxes, share over half of
    their union. Where none is reported, every pixel counts as ground and precision is 0. The leaf
    error is in pixels, over the objects reported. `false` is the share of the pictures without the
    object in which one is reported.
    """

    files: int = 0
    mistakes: list[str] = field(default_factory=list)
    _values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def add_mask(self, name: str, truth: Flags, mask: Flags) -> None:
        """Score a picture's mask."""
        shared, marked = int((truth & mask).sum()), int(mask.sum())
        self._values["pixel_accuracy"].append(float((truth == mask).mean()))
        self._values["precision"].append(shared / max(marked, 1))
        self._values["recall"].append(shared / int(truth.sum()))
        self._add_overlap(name, mask_overlap(truth, mask))

    def add_box(self, name: str, truth: Box, found: Object | None) -> None:
        """Score a picture's box."""
        self._add_overlap(name, 0.0 if found is None else overlap(found.box, truth))

    def add_leaves(self, truth: Floats, found: Object) -> None:
        """Score the leaves of a picture that is added in one of the other ways too."""
        self._values["leaf_error"].append(float(np.hypot(*(found.boundary - truth).T).mean()))

    def add_empty(self, name: str, found: Object | None) -> None:
        """Score a picture that shows no object."""
        self.files += 1
        self._values["false"].append(found is not None)
        if found is not None:
            self.mistakes.append(f"{name}: false {found.label} ({found.confidence:.2f})")

    def figures(self) -> dict[str, float]:
        """Return the figures that the labels give, by name."""
        means = {name: statistics.fmean(values) for name, values in self._values.items()}
        return {"files": self.files, **means}

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading."""
        figures = self.figures()
        return {"files": str(self.files)} | {
            heading: format(figures[name], ".1f" if name == "leaf_error" else ".1%")
            for name, heading in _HEADINGS.items()
            if name in figures
        }

    def _add_overlap(self, name: str, shared: float) -> None:
        self.files += 1
        self._values["iou"].append(shared)
        self._values["detection"].append(shared > 0.5)
        if shared <= 0.5:
            self.mistakes.append(f"{name}: " + (f"overlap {shared:.2f}" if shared else "missed"))

"""Scoring faces against labels. Only points that people placed count."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hdtcore.faces.labels import Label, to_array
from hdtcore.faces.markup import OUTER_EYE_CORNERS
from hdtcore.geometry import Box, bounding_box, overlap
from hdtcore.results import Face

SMALLEST_FACE = 32
"""A scene's face counts if its box is at least this wide or high."""
PROFILE_YAW = 60.0

_MIN_OVERLAP = 0.3


@dataclass(slots=True)
class Errors:
    """Mean landmark errors over a measure of each face. A miss is a failure, and has no error."""

    failure_above: float
    errors: list[float] = field(default_factory=list)
    count: int = 0

    def add(self, error: float | None) -> bool:
        """Take a face's error, or None for a miss, and say whether it failed."""
        self.count += 1
        self.errors += [] if error is None else [error]
        return error is None or error > self.failure_above

    def figures(self, name: str) -> dict[str, float | None]:
        """Return the count, the mean error and the share of failures."""
        passed = sum(error <= self.failure_above for error in self.errors)
        return {
            name: self.count,
            f"{name}_error": _mean(self.errors),
            f"{name}_failures": 1 - passed / self.count if self.count else None,
        }


@dataclass(slots=True)
class Score:
    """Counts over some files.

    Attributes:
        files: Pictures scored.
        faces: Faces with points, and those of scenes that are large enough.
        found: Those with a result at their place.
        whole: Faces with all 68 points, over the distance between the outer eye corners.
        profile: Faces turned by 60 degrees or more, over their points' vertical extent.
        yaw_errors: In degrees, where a label has a yaw.
        empty_scenes: Scenes with no face.
        false_scenes: Those of them with a result.
        mistakes: A line about each miss, failure and false face.
    """

    files: int = 0
    faces: int = 0
    found: int = 0
    whole: Errors = field(default_factory=lambda: Errors(0.10))
    profile: Errors = field(default_factory=lambda: Errors(0.06))
    yaw_errors: list[float] = field(default_factory=list)
    empty_scenes: int = 0
    false_scenes: int = 0
    mistakes: list[str] = field(default_factory=list)

    def add_picture(self, label: Label, found: Sequence[Face]) -> None:
        """Score the results for a portrait or a scene."""
        self.files += 1
        if label.faces is None:
            self._add_portrait(label, found)
            return
        spare = list(found)
        for truth in label.faces:
            if max(truth.box[2:]) >= SMALLEST_FACE and (
                face := self._claim(label, truth.box, spare)
            ):
                spare.remove(face)
        if not label.faces:
            self.empty_scenes += 1
            self.false_scenes += bool(found)
            self.mistakes += [f"{label.image}: false face ({f.confidence:.2f})" for f in found]

    def figures(self) -> dict[str, float | None]:
        """Return every figure by name. Errors and failures are shares of 1."""
        counts = ("files", "faces", "found", "empty_scenes", "false_scenes")
        return {
            **{name: getattr(self, name) for name in counts},
            **self.whole.figures("whole"),
            **self.profile.figures("profile"),
            "yaw_error": _mean(self.yaw_errors),
        }

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading. A figure that the labels do not give is empty."""
        figures = self.figures()

        def cell(name: str, style: str) -> str:
            return "" if figures[name] is None else format(figures[name], style)

        return {
            "files": str(self.files),
            "faces": str(self.faces),
            "found": f"{self.found / self.faces:.1%}" if self.faces else "",
            "error": cell("whole_error", ".2%"),
            "failures": cell("whole_failures", ".1%"),
            "profile error": cell("profile_error", ".2%"),
            "profile failures": cell("profile_failures", ".1%"),
            "yaw error": cell("yaw_error", ".1f"),
            "false": f"{self.false_scenes} of {self.empty_scenes}" if self.empty_scenes else "",
        }

    def _add_portrait(self, label: Label, found: Sequence[Face]) -> None:
        points = to_array(label.by_people or label.points or ())
        known = ~np.isnan(points[:, 0])
        face = self._claim(label, bounding_box(points[known]), found)
        if face is not None and label.yaw is not None:
            self.yaw_errors.append(abs(face.yaw - label.yaw))
        if label.by_people is None:
            return
        if abs(label.yaw or 0) >= PROFILE_YAW:
            errors, length = self.profile, np.ptp(points[known, 1])
        elif known.all():
            errors, length = self.whole, np.hypot(*np.subtract(*points[OUTER_EYE_CORNERS]))
        else:
            return
        error = None
        if face is not None:
            error = float(np.hypot(*(face.landmarks - points)[known].T).mean() / length)
        if errors.add(error) and error:
            self.mistakes.append(f"{label.image}: error of {error:.1%}")

    def _claim(self, label: Label, box: Box, found: Sequence[Face]) -> Face | None:
        """Count a labelled face, and return the result at its place."""
        self.faces += 1
        face = max(found, key=lambda face: overlap(face.box, box), default=None)
        if face is None or overlap(face.box, box) < _MIN_OVERLAP:
            self.mistakes.append(f"{label.image}: the face at {box[0]:.0f}, {box[1]:.0f} missed")
            return None
        self.found += 1
        return face


def _mean(values: list[float]) -> float | None:
    return statistics.fmean(values) if values else None

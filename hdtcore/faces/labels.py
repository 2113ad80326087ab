"""Labelled face data: a `labels.jsonl`, or pictures with a `.pts` file beside each."""

import re
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from hdtcore.arrays import Floats
from hdtcore.errors import DataError
from hdtcore.faces.markup import LANDMARKS
from hdtcore.geometry import Point
from hdtcore.images import IMAGE_SUFFIXES
from hdtcore.labels import LABELS_FILE, LabelledBox, first_fault, read_lines, read_text

_FEWEST_POINTS = 12

Points = Annotated[tuple[Point | None, ...], Field(min_length=LANDMARKS, max_length=LANDMARKS)]


class FaceBox(BaseModel, frozen=True, allow_inf_nan=False):
    """One face in a scene, from forehead to chin. An `occlusion` of 2 is heavy."""

    box: LabelledBox
    occlusion: int = 0


class Label(BaseModel, frozen=True, allow_inf_nan=False):
    """One line of the file: the `points` of one face, or the boxes of all `faces` of a scene.

    A point hidden by the head's own turn is null. With the markup "ibug68-3d" the points are those
    of a fitted 3D face, `z` is their depth, and `points_manual` may give people's own.
    """

    image: str
    source: str = ""
    points: Points | None = None
    points_manual: Points | None = None
    markup: Literal["ibug68", "ibug68-partial", "ibug68-3d"] = "ibug68"
    z: Annotated[tuple[float, ...], Field(min_length=LANDMARKS, max_length=LANDMARKS)] | None = None
    yaw: float | None = None
    pitch: float | None = None
    roll: float | None = None
    faces: tuple[FaceBox, ...] | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Label":
        if (self.points is None) == (self.faces is None):
            raise ValueError('expected either "points" (one face) or "faces" (a scene)')
        for points in filter(None, (self.points, self.points_manual)):
            if (count := len(set(points) - {None})) < _FEWEST_POINTS:
                raise ValueError(f"expected {_FEWEST_POINTS} different points or more, got {count}")
        return self

    @property
    def by_people(self) -> Points | None:
        """The points that people placed, if any did."""
        return self.points_manual if self.markup == "ibug68-3d" else self.points


def to_array(points: Points) -> Floats:
    """Return (68, 2) points, with NaN for the null ones."""
    return np.array([point or (np.nan, np.nan) for point in points])


def label_files(folder: Path) -> list[Path]:
    """Return a folder's `labels.jsonl`, or where it has none, the `.pts` files under it."""
    listed = folder / LABELS_FILE
    found = [] if listed.exists() else folder.rglob("*.[pP][tT][sS]")
    return sorted(path for path in found if not path.name.startswith(".")) or [listed]


def read_labels(folder: Path) -> list[Label]:
    """Read a folder's labels, or raise DataError."""
    files = label_files(folder)
    if files[0].name == LABELS_FILE:
        return read_lines(folder / LABELS_FILE, Label)
    pictures = {
        path.with_suffix(""): str(path.relative_to(folder))
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in IMAGE_SUFFIXES
    }
    return [_read_pts(path, pictures) for path in files]


def _read_pts(path: Path, pictures: dict[Path, str]) -> Label:
    if path.with_suffix("") not in pictures:
        raise DataError(f"{path}: no picture of the same name is beside it")
    braced = re.search(r"\{([^{}]*)\}", read_text(path))
    if braced is None:
        raise DataError(f"{path}: expected a line for each point, between {{ and }}")
    rows = [re.split(r"[\s,;]+", row.strip()) for row in braced[1].splitlines() if row.strip()]
    if len(rows) != LANDMARKS:
        raise DataError(f"{path}: expected {LANDMARKS} points, got {len(rows)}")
    try:
        # The format counts pixels from 1.
        points = [[float(number) - 1 for number in row] for row in rows]
        return Label.model_validate({"image": pictures[path.with_suffix("")], "points": points})
    except ValueError as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error
        raise DataError(f"{path}: expected x and y on each line: {cause}") from error

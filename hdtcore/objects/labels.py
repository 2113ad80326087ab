"""A user's pictures with their masks, points or boxes."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.errors import DataError, ParameterError
from hdtcore.geometry import Box, Point
from hdtcore.images import check_image, read_image
from hdtcore.labels import LabelledBox, first_fault, read_lines
from hdtcore.masks import files_by_stem, pair_files, read_mask
from hdtcore.tables import read_table

_BOX = TypeAdapter[Box](LabelledBox, config={"allow_inf_nan": False})
_BOX_COLUMNS = ("x", "y", "width", "height")


class _Points(BaseModel, frozen=True, allow_inf_nan=False):
    image: str
    points: tuple[Point | None, ...]


@dataclass(frozen=True, slots=True)
class Example:
    """A BGR picture, its object's mask, and if a user gave them, the (leaves, 2) points."""

    name: str
    image: Image
    mask: Flags
    points: Floats | None = None

    def __post_init__(self) -> None:
        check_image(self.image)
        if self.image.shape != (*self.mask.shape, 3) or self.mask.dtype != bool:
            raise ParameterError(
                f"{self.name}: expected a BGR picture and a boolean mask of its size"
            )


@dataclass(frozen=True, slots=True)
class Label:
    """A picture's file and what is known of it. With nothing, it is known to show no object."""

    image: Path
    mask: Path | None = None
    points: Floats | None = None
    box: Box | None = None

    def example(self, name: str | None = None) -> Example:
        """Read the picture and its mask, which without a file is the hull of its points.

        `name` chooses among the labels of a LabelMe file.
        """
        image = read_image(self.image, colour=True)
        hull = np.zeros(image.shape[:2], np.uint8)
        if self.points is not None:
            corners = self.points.clip(-1e5, 1e5).round().astype(np.int32)
            if np.count_nonzero(cv2.fillConvexPoly(hull, cv2.convexHull(corners), (1,))) < 16:
                raise DataError(f"{self.image}: expected points in pixels, spread over the picture")
        mask = hull > 0 if self.mask is None else read_mask(self.mask, image.shape, name)
        return Example(str(self.mask or self.image), image, mask, self.points)


def read_labels(images: Path, masks: Path | None, points: Path | None = None) -> list[Label]:
    """Match pictures with masks, points or both, by stem.

    Without masks, the pictures that lack a whole set of points are left out.

    Raises:
        DataError: A file has no partner, or the points are wrong.
    """
    places = {} if points is None else _read_points(points)
    if masks is None:
        labels = [
            Label(path, None, places[stem])
            for stem, path in files_by_stem(images).items()
            if stem in places
        ]
    else:
        labels = [Label(a, b, places.get(a.stem.lower())) for a, b in pair_files(images, masks)]
    if points is not None and all(label.points is None for label in labels):
        raise DataError(f"{points}: it has no whole set of points for any picture in {images}")
    return labels


def read_folder(folder: Path, points: Path | None = None) -> list[Label]:
    """Read a folder of `images/` with `masks/` or `boxes.csv`, or of pictures with no object."""
    images = folder / "images" if (folder / "images").is_dir() else folder
    masks = folder / "masks" if (folder / "masks").is_dir() else None
    if masks is None and images.is_dir() and files_by_stem(images, frozenset({".json"})):
        masks = images
    if masks or points:
        return read_labels(images, masks, points)
    pictures = files_by_stem(images)
    if not pictures:
        raise DataError(f"{folder}: expected pictures, or images/ with masks/ or boxes.csv")
    if not (table := folder / "boxes.csv").exists():
        if images != folder:
            raise DataError(f"{folder}: expected masks/ or boxes.csv beside images/")
        return [Label(path) for path in pictures.values()]
    labels = []
    for line, row in read_table(table, ("name", *_BOX_COLUMNS)):
        name = row["name"].lower()
        if (picture := pictures.get(name) or pictures.get(Path(name).stem)) is None:
            raise DataError(f"{table}, line {line}: no picture {row['name']!r} in {images}")
        try:
            box = _BOX.validate_python([row[column].replace(",", ".") for column in _BOX_COLUMNS])
        except ValidationError as error:
            raise DataError(f"{table}, line {line}: {first_fault(error)}") from error
        labels.append(Label(picture, box=box))
    if not labels:
        raise DataError(f"{table}: it has no rows")
    return labels


def _read_points(path: Path) -> dict[str, Floats]:
    lines = read_lines(path, _Points)
    if odd := [line for line in lines if len(line.points) != len(lines[0].points)]:
        raise DataError(
            f"{path}: {odd[0].image} has {len(odd[0].points)} points, "
            f"but {lines[0].image} has {len(lines[0].points)}"
        )
    return {
        Path(line.image).stem.lower(): np.array(line.points, float)
        for line in lines
        if None not in line.points
    }

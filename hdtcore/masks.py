"""Masks as people save them, and their pairing with pictures."""

import json
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError

from hdtcore.arrays import Flags, Image
from hdtcore.errors import DataError
from hdtcore.geometry import Point, box_corners
from hdtcore.images import IMAGE_SUFFIXES, MAX_PIXELS, open_picture
from hdtcore.labels import first_fault, read_text

UNLABELLED = 255
"""In a label image, a pixel of no known class."""

_MOST_CLASSES = 8  # with more levels than this, a mask has soft edges
_OPEN_SHAPES = ("point", "points", "line", "linestrip")


class _Shape(BaseModel, allow_inf_nan=False):
    label: str = ""
    points: list[Point]
    shape_type: str | None = "polygon"


class _LabelMe(BaseModel):
    shapes: list[_Shape]
    imageHeight: int  # noqa: N815
    imageWidth: int  # noqa: N815


def files_by_stem(folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES) -> dict[str, Path]:
    """Return a folder's files of these kinds, or a single file, by stem in lower case."""
    if folder.is_file():
        return {folder.stem.lower(): folder}
    if not folder.is_dir():
        raise DataError(f"{folder}: no such folder")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        wanted = path.suffix.lower() in suffixes and not path.name.startswith(".")
        if wanted and (other := files.setdefault(path.stem.lower(), path)) != path:
            raise DataError(f"{path}: {other.name} has the same stem; keep one of them")
    return files


def pair_files(images: Path, masks: Path) -> list[tuple[Path, Path]]:
    """Match pictures and masks by stem. Either may be a folder or one file.

    Raises:
        DataError: There are no pictures, or a file has no partner.
    """
    pictures = files_by_stem(images)
    if not pictures:
        raise DataError(f"{images}: the folder holds no pictures")
    if images.is_file() and masks.is_file():
        return [(images, masks)]
    # LabelMe saves its polygons beside the pictures.
    together = masks.resolve() == (images.parent if images.is_file() else images).resolve()
    outlines = files_by_stem(masks, frozenset({".json"}) | (set() if together else IMAGE_SUFFIXES))
    if lonely := sorted(pictures.keys() - outlines.keys()):
        raise DataError(f"{pictures[lonely[0]]}: no mask of the same stem in {masks}")
    if (lonely := sorted(outlines.keys() - pictures.keys())) and not images.is_file():
        raise DataError(f"{outlines[lonely[0]]}: no picture of the same stem in {images}")
    return [(path, outlines[stem]) for stem, path in pictures.items()]


def read_mask(path: Path, shape: tuple[int, ...], label: str | None = None) -> Flags:
    """Read the mask of one object in a picture of this shape.

    It may be 0 and 1, 0 and 255, soft grey, any colour on black, a palette's indices, transparency,
    or LabelMe's polygons. Where those have several labels, `label` says which.

    Raises:
        DataError: It cannot be read, is of another size, or is empty, full or inverted.
    """
    mask = _read_labelme(path, label) if path.suffix.lower() == ".json" else _read_painted(path)
    _check_size(path, mask.shape, shape)
    if mask.all() or not mask.any():
        fault = "covers the whole picture" if mask.all() else "is empty"
        raise DataError(f"{path}: the mask {fault}; mark the object and leave the rest 0")
    if np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]]).mean() > 0.75:
        raise DataError(f"{path}: the mask seems inverted; mark the object and leave the rest 0")
    return mask


def read_label_image(path: Path, shape: tuple[int, ...]) -> Image:
    """Read each pixel's class index, as grey levels or a palette's indices, or raise DataError."""
    with open_picture(path) as picture:
        labels = np.array(picture.convert("RGB") if len(picture.getbands()) > 1 else picture)
    if labels.ndim == 3 and np.ptp(labels, axis=2).any():
        raise DataError(f"{path}: expected class indices, as grey levels or a palette, got colours")
    if labels.min() < 0 or labels.max() > UNLABELLED:
        raise DataError(f"{path}: expected class indices up to {UNLABELLED}, got {labels.max()}")
    _check_size(path, labels.shape, shape)
    return np.ascontiguousarray(labels[..., 0] if labels.ndim == 3 else labels, np.uint8)


def _check_size(path: Path, own: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if own[:2] != wanted[:2]:
        raise DataError(
            f"{path}: the mask is {own[1]}x{own[0]}, but its picture is {wanted[1]}x{wanted[0]}"
        )


def _read_painted(path: Path) -> Flags:
    with open_picture(path) as picture:
        alpha = np.array(picture.convert("RGBA"))[..., 3] if picture.has_transparency_data else None
        if alpha is not None and alpha.min() < 128 <= alpha.max():
            return np.asarray(alpha >= 128)
        deep = picture.mode.startswith(("I", "F"))
        levels = np.array(picture) if deep else np.array(picture.convert("RGB")).max(2)
        indices = np.array(picture) if picture.mode == "P" else levels
    values = np.unique(indices)
    if len(values) <= _MOST_CLASSES:
        # Where nothing is black, the lowest index is the ground.
        ground = levels == 0 if levels.min() == 0 or len(values) == 1 else indices == values[0]
        return np.asarray(~ground & ~_rim(indices, ground))
    low, high = float(levels.min()), float(levels.max())
    mask = levels > (low + high) / 2
    between = (levels > low + 0.15 * (high - low)) & (levels < low + 0.85 * (high - low))
    if between.sum() > 0.6 * mask.sum():
        raise DataError(f"{path}: expected a mask, got a picture with many grey levels")
    return np.asarray(mask)


def _rim(indices: Image, ground: Flags) -> Flags:
    """Return the thin line of 255 that PASCAL VOC leaves undecided round an object, if any."""
    line = indices == UNLABELLED
    body = ~ground & ~line
    is_thin = cv2.erode(line.view(np.uint8), np.ones((9, 9), np.uint8)).sum() < 0.1 * line.sum()
    return np.asarray(line & bool(is_thin and body.sum() > line.sum() / 2))


def _read_labelme(path: Path, label: str | None) -> Flags:
    try:
        drawing = _LabelMe.model_validate(json.loads(read_text(path)))
    except ValueError as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else error
        raise DataError(f"{path}: not a LabelMe file: {cause}") from error
    height, width = drawing.imageHeight, drawing.imageWidth
    if min(height, width) < 1 or height * width > MAX_PIXELS:
        raise DataError(f"{path}: expected 1 to {MAX_PIXELS:,} pixels, got {width}x{height}")
    mask = np.zeros((height, width), np.uint8)
    shapes = [shape for shape in drawing.shapes if shape.shape_type not in _OPEN_SHAPES]
    if len(labels := sorted({shape.label.lower() for shape in shapes})) > 1:
        shapes = [shape for shape in shapes if shape.label.lower() == (label or "").lower()]
        if not shapes:
            raise DataError(f"{path}: it has the labels {', '.join(labels)}; give one as --label")
    for shape in shapes:
        points, kind = np.array(shape.points).clip(-1e5, 1e5), shape.shape_type or "polygon"
        if kind == "rectangle" and len(points) > 1:
            points = box_corners((*points.min(0), *np.ptp(points, axis=0)))
        elif kind == "circle" and len(points) == 2:
            arms = complex(*points[1] - points[0]) * np.exp(np.linspace(0, 2j * np.pi, 64))
            points = points[0] + np.column_stack([arms.real, arms.imag])
        elif kind != "polygon" or len(points) < 3:
            raise DataError(f"{path}: expected polygons of 3 points or more, got a {kind}")
        cv2.fillPoly(mask, [points.round().astype(np.int32)], (1,))
    return mask > 0

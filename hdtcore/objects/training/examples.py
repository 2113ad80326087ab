"""A user's pictures and masks, brought into one window, with leaves that correspond."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from hdtcore.arrays import Complexes, Flags, Floats, Image
from hdtcore.errors import DataError
from hdtcore.features.orientations import CELL
from hdtcore.geometry import as_complex, as_points, box_centre, mask_box, mask_overlap
from hdtcore.objects.labels import Example
from hdtcore.objects.scan import MARGIN
from hdtcore.objects.windows import Place, Shape

SPECIMEN_MARGIN = 16
"""Cells kept round a specimen's window, so that it can be moved and bent."""

_OBJECT_SIZE = 40.0  # the geometric mean of the reference's width and height, in cells
_LONGEST_SIDE = 110.0
_CONTOUR_POINTS = 200
_FEWEST_PIXELS = 100


@dataclass(frozen=True, slots=True)
class Specimen:
    """An example in its window.

    Attributes:
        example: As given.
        place: The window in its picture.
        pixels: YCrCb, with two pixels a cell and SPECIMEN_MARGIN round the window.
        mask: 0 to 255, likewise.
        leaves: In the window's cells.
    """

    example: Example
    place: Place
    pixels: Image
    mask: Image
    leaves: Floats

    @property
    def true_leaves(self) -> Floats:
        """The leaves in the example's own picture."""
        rows, columns = (side // 2 - 2 * SPECIMEN_MARGIN for side in self.mask.shape)
        return self.place.to_frame(self.leaves, (rows, columns))


def tidied(example: Example) -> Example:
    """Return an example without the specks that a brush left in its mask, or raise DataError."""
    _, pieces = cv2.connectedComponents(example.mask.view(np.uint8))
    areas = np.bincount(pieces[example.mask], minlength=1)
    if areas.max() < _FEWEST_PIXELS:
        raise DataError(
            f"{example.name}: expected a mask of {_FEWEST_PIXELS} pixels or more, got {areas.max()}"
        )
    return replace(example, mask=(areas >= 0.02 * areas.max())[pieces.astype(int)])


class Frame:
    """The window that a reference example defines, and the way into it for any other.

    Args:
        shape: The window's.
        mask: The reference's, with two pixels a cell.
        leaves: The reference's, in cells.
    """

    def __init__(self, shape: Shape, mask: Image, leaves: Floats) -> None:
        self.shape, self.leaves, self._mask = shape, leaves, mask > 127
        centre, size = _moments(self._mask)
        self._size = size / 2
        self._offset = (complex(*mask.shape[::-1]) - (1 + 1j)) / 4 - centre / 2
        outline, normals = _contour(self._mask.view(np.uint8) * 255)
        self._normals = normals[np.abs(outline - as_complex(leaves)[:, None]).argmin(1)]

    @classmethod
    def around(cls, examples: Sequence[Example], leaves: int) -> tuple["Frame", int]:
        """Return the frame of the most typical example, and that example's index."""
        # Where some examples have points, the leaves are those points.
        able = [i for i, own in enumerate(examples) if own.points is not None] or range(
            len(examples)
        )
        index = able[_most_typical([examples[i] for i in able[:200]])]
        reference = examples[index]
        box = _, _, width, height = mask_box(reference.mask)
        zoom = max(math.sqrt(width * height) / _OBJECT_SIZE, max(width, height) / _LONGEST_SIDE)
        rows, columns = (
            int(side / zoom / CELL + 2.5) * CELL + 2 * MARGIN for side in (height, width)
        )
        place, shape = Place(*box_centre(box), zoom), (rows, columns)
        mask = place.mask(reference.mask, shape)
        if np.count_nonzero(mask > 127) < 64:
            raise DataError(f"{reference.name}: the mask is too thin or scattered to learn from")
        if reference.points is not None:
            return cls(shape, mask, place.to_window(reference.points, shape)), index
        chosen = _contour(mask, leaves)[0]
        return cls(shape, mask, as_points(chosen)), index

    def specimen(self, example: Example) -> Specimen:
        """Bring an example in: mirrored if it faces the other way, and with its leaves found."""
        centre, size = _moments(example.mask)
        sides = (False,) if example.points is not None else (False, True)
        places = [
            Place(centre.real, centre.imag, size / self._size, 0.0, side).moved(self._offset)
            for side in sides
        ]
        # A symmetrical object fits both ways, and stays as it was photographed.
        fits = [
            mask_overlap(place.mask(example.mask, self.shape) > 127, self._mask) for place in places
        ]
        place = places[-1] if fits[-1] > fits[0] + 0.04 else places[0]
        if example.points is None:
            leaves = self._match(place.mask(example.mask, self.shape), example.name)
        else:
            leaves = place.to_window(example.points, self.shape)
        wide = self.shape[0] + 2 * SPECIMEN_MARGIN, self.shape[1] + 2 * SPECIMEN_MARGIN
        pixels = cv2.cvtColor(place.pixels(example.image, wide, 2), cv2.COLOR_BGR2YCrCb)
        return Specimen(example, place, pixels, place.mask(example.mask, wide), leaves)

    def _match(self, mask: Image, name: str) -> Floats:
        """Return the points of a mask's contour, in order, that are most like the leaves.

        A match costs its distance, the angle between the normals, and how much its displacement
        differs from the last leaf's. A dynamic programme finds the cheapest from each likely start.
        """
        if not (mask > 127).any():
            raise DataError(f"{name}: the mask is too thin or scattered to learn from")
        outline, normals = _contour(mask)
        shifts = outline - as_complex(self.leaves)[:, None]
        unary = 0.15 * np.abs(shifts) + 1.5 * (1 - (normals * self._normals[:, None].conj()).real)
        first = int(unary.min(1).argmin())
        order = np.roll(np.arange(len(shifts)), -first)
        backwards = np.where(np.triu(np.ones((len(outline),) * 2), 1), 0, np.inf)
        answers = []
        for start in np.argsort(unary[first])[:9:4]:
            turned = np.roll(np.arange(len(outline)), -start)
            own, costs = shifts[order][:, turned], unary[order][:, turned]
            total, steps = np.where(np.arange(len(outline)), np.inf, costs[0, 0]), []
            for leaf in range(1, len(order)):
                paths = (
                    total[:, None] + 0.25 * np.abs(own[leaf - 1][:, None] - own[leaf]) + backwards
                )
                steps.append(paths.argmin(0))
                total = paths.min(0) + costs[leaf]
            total += 0.25 * np.abs(own[-1] - own[0, 0])
            path = [int(total.argmin())]
            for step in reversed(steps):
                path.append(int(step[path[-1]]))
            answers.append((total.min(), np.roll(outline[turned[path[::-1]]], first)))
        best = min(answers, key=lambda answer: answer[0])[1]
        return as_points(best)


def _moments(mask: Flags) -> tuple[complex, float]:
    """Return a mask's centroid, and a size that a tail or a raised head changes little."""
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    area = moments["m00"]
    gyration = (moments["mu20"] + moments["mu02"]) / area + 0.1
    return complex(moments["m10"], moments["m01"]) / area, (area * gyration) ** 0.25


def _most_typical(examples: Sequence[Example]) -> int:
    shapes = []
    for example in examples:
        centre, size = _moments(example.mask)
        shapes.append(
            Place(centre.real, centre.imag, size / 8).mask(example.mask, (32, 32)).ravel()
        )
    flat = np.array(shapes, np.float32)
    return int(np.square(flat - flat.mean(0)).sum(1).argmin())


def _contour(mask: Image, count: int = _CONTOUR_POINTS) -> tuple[Complexes, Complexes]:
    """Return evenly spaced points of a window's mask's outline, in cells, and their normals."""
    closed = cv2.morphologyEx(
        (mask > 100).view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
    )
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    outline = (as_complex(max(outlines, key=len)[::-1, 0].astype(float)) - (0.5 + 0.5j)) / 2
    outline = np.mean([np.roll(outline, step) for step in range(-2, 3)], 0)
    tangents = np.roll(outline, -3) - np.roll(outline, 3)
    along = np.cumsum(np.abs(outline - np.roll(outline, 1)))
    chosen = np.searchsorted(along, np.arange(count) * along[-1] / count)
    return outline[chosen], -1j * tangents[chosen] / (np.abs(tangents[chosen]) + 1e-9)

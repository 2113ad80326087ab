"""The coarse search: the root's map over a pyramid opens windows in which objects are composed."""

import bisect
import cmath
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.compiling import kernel
from hdtcore.errors import ModelError
from hdtcore.features.filterbank import CELL_ORIGIN, FilterBank
from hdtcore.features.pyramid import octaves
from hdtcore.features.warping import crop, cut_turned
from hdtcore.geometry import Box

ROOT_STRIDE = 8

_SAME_SIZE = 1.6
_X = operator.attrgetter("x")


@dataclass(frozen=True, slots=True)
class Window:
    """A place where an object of about `size` pixels may be centred, and the log-odds of that.

    Each kind of object has a subclass that sets the class's constants.
    """

    x: float
    y: float
    size: float
    angle: float = 0.0
    score: float = 0.0

    SHAPE: ClassVar[tuple[int, int]]
    """The height and width of the window's pixels."""
    OBJECT_SIZE: ClassVar[float]
    """The size that the object has in them."""
    ROOT_SIZE: ClassVar[float]
    """The middle of the range of sizes that the root's filters answer to."""
    ROOT_MARGIN: ClassVar[int]
    """The surroundings that they need round an object that fills the picture."""
    SAME_PLACE: ClassVar[tuple[float, float]]
    """How near across and down, over their size, two windows are when they show one object."""

    @property
    def turn(self) -> complex:
        """The step in the frame for one pixel to the right in the window."""
        return cmath.rect(self.size / self.OBJECT_SIZE, self.angle)

    @property
    def matrix(self) -> Floats:
        """The 2x3 similarity from the window's pixels to the frame's."""
        turn, (height, width) = self.turn, self.SHAPE
        origin = complex(self.x, self.y) - turn * complex(width - 1, height - 1) / 2
        return np.array([[turn.real, -turn.imag, origin.real], [turn.imag, turn.real, origin.imag]])

    def pixels(self, image: Image) -> Image:
        """Cut the window from the full-size frame."""
        return cut_turned(image, complex(self.x, self.y), self.turn, self.SHAPE)

    def to_frame(self, points: Floats) -> Floats:
        """Convert (n, 2) points from the window's pixels to the frame's."""
        return np.asarray(cv2.transform(points[None], self.matrix)[0])

    def repeats(self, other: "Window") -> bool:
        """Say whether both windows would show the same object."""
        larger = self.size if self.size > other.size else other.size
        return (
            abs(self.x - other.x) < self.SAME_PLACE[0] * larger
            and abs(self.y - other.y) < self.SAME_PLACE[1] * larger
            and larger < _SAME_SIZE * min(self.size, other.size)
        )


Kind = TypeVar("Kind", bound=Window)


def open_windows(
    kind: type[Kind],
    bank: FilterBank,
    image: Image,
    regions: Sequence[Box] | None = None,
    *,
    threshold: float,
) -> list[Kind]:
    """Return a window at each peak of the root's map above `threshold`, in regions or anywhere."""
    windows = []
    for box in [(0, 0, image.shape[1], image.shape[0])] if regions is None else regions:
        region, (left, top) = crop(image, box)
        for factor, level in octaves(region, smallest=int(kind.ROOT_SIZE / 1.5)):
            margin = kind.ROOT_MARGIN if min(level.shape) < 6 * kind.ROOT_MARGIN else 0
            padded = cv2.copyMakeBorder(level, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
            maps = bank(padded[None])[0]
            if len(maps) < 4:  # the kernel checks no bounds
                raise ModelError(f"expected 4 maps from the root's filter bank, got {len(maps)}")
            for column, row, ratio, score in _peaks(maps, threshold):
                across = left + (CELL_ORIGIN + column - margin + 0.5) * factor - 0.5
                down = top + (CELL_ORIGIN + row - margin + 0.5) * factor - 0.5
                windows.append(kind(across, down, kind.ROOT_SIZE * ratio * factor, score=score))
    return windows


def distinct(windows: Sequence[Kind], *, limit: int) -> list[Kind]:
    """Return the best `limit` windows that do not repeat a better one."""
    kept: list[Kind] = []
    left_to_right: list[Kind] = []
    for window in sorted(windows, key=lambda window: -window.score):
        if len(kept) == limit:
            break
        reach = window.SAME_PLACE[0] * _SAME_SIZE * window.size
        first, last = (bisect.bisect(left_to_right, window.x + d, key=_X) for d in (-reach, reach))
        if not any(map(window.repeats, left_to_right[first:last])):
            kept.append(window)
            bisect.insort(left_to_right, window, key=_X)
    return kept


@kernel()
def _peaks(maps: Floats, threshold: float) -> list[tuple[float, float, float, float]]:
    """Return x, y, size and score at each local maximum of maps of score, dx, dy and log size."""
    peaks = []
    scores = maps[0]
    for row in range(scores.shape[0]):
        for column in range(scores.shape[1]):
            score = np.float64(scores[row, column])
            if score > threshold:
                around = scores[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
                if score >= around.max():
                    x = (column + maps[1, row, column]) * ROOT_STRIDE
                    y = (row + maps[2, row, column]) * ROOT_STRIDE
                    size = math.exp(min(max(maps[3, row, column], -1.0), 1.0))
                    peaks.append((float(x), float(y), float(size), float(score)))
    return peaks

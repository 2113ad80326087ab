"""The landmark head: from a crop of the frame to a face's points, view and rotation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.compiling import kernel
from hdtcore.faces import channels, rotations
from hdtcore.faces.channels import FIRST_CELL, LANDMARK_STRIDE
from hdtcore.faces.habits import as_labelled
from hdtcore.faces.markup import LANDMARKS, MIRRORED, framing
from hdtcore.faces.maxsum import Evidence, LandmarkSearch, refine
from hdtcore.faces.trees import Trees
from hdtcore.faces.windows import FaceCrop
from hdtcore.features.filterbank import FilterBank

_HOPELESS = -1.5
_BATCH = 8  # each crop of a batch is a fifth quicker than one alone, until the cache overflows
_CLOSER = 0.93  # a face that is known to be centred needs less of a margin
_IN_A_MIRROR = np.array(MIRRORED)
_LAST_CELL = (FaceCrop.SHAPE[1] - 1 - 2 * FIRST_CELL) / LANDMARK_STRIDE


@dataclass(frozen=True, slots=True)
class Aligned:
    """What the head makes of a crop.

    Attributes:
        points: (68, 2), in the frame.
        visible: Which of them the head's turn does not hide.
        view: An index into VIEWS.
        rotation: The head's, in the frame.
        presence: The filters' log-odds that the crop is of a face.
        crop: The one that fits these points.
    """

    points: Floats
    visible: Flags
    view: int
    rotation: Floats
    presence: float
    crop: FaceCrop


class _Reading(NamedTuple):
    """What the filters say of a crop, in its own cells and axes."""

    cells: Floats
    view: int
    rotation: Floats
    verdicts: Floats


def split_maps(maps: Floats) -> tuple[Evidence, Floats]:
    """Return the search's part of the bank's output, and the numbers about the whole crop."""
    verdicts = maps[-1].ravel()
    evidence = maps[:-1].reshape(3, LANDMARKS, *maps.shape[1:])
    return Evidence(evidence, verdicts[channels.VIEW_SCORES]), verdicts


class Aligner:
    """Cuts upright crops from the full-size frame, and places the landmarks in them."""

    def __init__(self, graph: bytes, trees: Trees, weights: Floats, habits: Floats) -> None:
        self._habits = habits.astype(np.float32)
        self._bank, self.search = FilterBank(graph), LandmarkSearch(trees, weights)

    def __call__(
        self, image: Image, crops: Sequence[FaceCrop], *, enough: float = math.inf
    ) -> list[Aligned | None]:
        """Return the face in each crop, or None where there is plainly none.

        The filters are most exact on a centred, upright face, so a poor crop is cut again, unless
        its presence is over `enough`.
        """
        found = self._look(image, crops)
        poor = {
            index: aligned.crop
            for index, aligned in enumerate(found)
            if aligned and aligned.presence <= enough and not _fits(crops[index], aligned.crop)
        }
        if poor:
            for index, aligned in zip(poor, self._look(image, list(poor.values())), strict=True):
                found[index] = aligned
        return found

    def polish(self, image: Image, face: Aligned) -> Aligned:
        """Return a face more exactly: the mean of a closer look and of its mirror image."""
        crop = replace(face.crop, size=_CLOSER * face.crop.size)
        pixels = crop.pixels(image)
        own, other = map(self._read, self._bank(np.array([pixels, pixels[:, ::-1]])))
        cells = other.cells[_IN_A_MIRROR] * (-1, 1) + (_LAST_CELL, 0)
        rotation = rotations.nearest(own.rotation + rotations.mirrored(other.rotation))
        return self._aligned(crop, own._replace(cells=(own.cells + cells) / 2, rotation=rotation))

    def warm_up(self) -> None:
        """Run the kernels once."""
        (maps,) = self._bank(np.zeros((1, *FaceCrop.SHAPE), np.uint8))
        self._aligned(FaceCrop(0, 0, 1), self._read(maps))

    def _look(self, image: Image, crops: Sequence[FaceCrop]) -> list[Aligned | None]:
        found: list[Aligned | None] = []
        for first in range(0, len(crops), _BATCH):
            batch = crops[first : first + _BATCH]
            stack = self._bank(np.array([crop.pixels(image) for crop in batch]))
            for crop, maps in zip(batch, stack, strict=True):
                hopeful = maps[-1].item(channels.PRESENCE) > _HOPELESS
                found.append(self._aligned(crop, self._read(maps)) if hopeful else None)
        return found

    def _read(self, maps: Floats) -> _Reading:
        evidence, verdicts = split_maps(maps)
        placement, _ = self.search(evidence)
        rotation = rotations.from_axes(verdicts[channels.ACROSS], verdicts[channels.BACKWARDS])
        return _Reading(refine(evidence, placement), placement.view, rotation, verdicts)

    def _aligned(self, crop: FaceCrop, reading: _Reading) -> Aligned:
        cells = as_labelled(reading.cells, rotations.turn_of(reading.rotation), self._habits)
        points = _to_frame(cells, complex(crop.x, crop.y), crop.turn * LANDMARK_STRIDE)
        return Aligned(
            points,
            reading.verdicts[channels.VISIBILITY] > 0,
            reading.view,
            rotations.spun(reading.rotation, crop.angle),
            reading.verdicts.item(channels.PRESENCE),
            FaceCrop(*framing(points)),
        )


@kernel()
def _to_frame(cells: Floats, centre: complex, step: complex) -> Floats:
    points = np.empty_like(cells)
    for index in range(len(cells)):
        arm = complex(cells[index, 0] - _LAST_CELL / 2, cells[index, 1] - _LAST_CELL / 2)
        place = centre + step * arm
        points[index, 0], points[index, 1] = place.real, place.imag
    return points


def _fits(used: FaceCrop, found: FaceCrop) -> bool:
    shift = math.hypot(found.x - used.x, found.y - used.y)
    turn = abs(math.remainder(found.angle - used.angle, math.tau))
    return shift < 0.065 * used.size and 0.92 < found.size / used.size < 1.09 and turn < 0.15

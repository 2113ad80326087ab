"""The landmark head: from a crop of the frame to a face's points, view and rotation."""

import math
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.faces import channels, rotations
from hdtcore.faces.channels import FIRST_CELL, LANDMARK_STRIDE
from hdtcore.faces.markup import LANDMARKS, framing
from hdtcore.faces.maxsum import Evidence, LandmarkSearch, refine
from hdtcore.faces.trees import Trees
from hdtcore.faces.windows import FaceCrop
from hdtcore.features.filterbank import FilterBank

_HOPELESS = -1.5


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


def split_maps(maps: Floats) -> tuple[Evidence, Floats]:
    """Return the search's part of the bank's output, and the numbers about the whole crop."""
    verdicts = maps[-1].ravel()
    evidence = maps[:-1].reshape(3, LANDMARKS, *maps.shape[1:])
    return Evidence(evidence, verdicts[channels.VIEW_SCORES]), verdicts


class Aligner:
    """Cuts an upright crop from the full-size frame, and places the landmarks in it."""

    def __init__(self, graph: bytes, trees: Trees, weights: Floats, habits: Floats) -> None:
        self._habits = habits
        self._bank, self.search = FilterBank(graph), LandmarkSearch(trees, weights)

    def __call__(self, image: Image, crop: FaceCrop) -> Aligned | None:
        """Return the face in a crop, or None if there is plainly none."""
        aligned = self._look(image, crop)
        if aligned is None or _fits(crop, aligned.crop):
            return aligned
        # The filters are most exact on a centred, upright face, so a poor crop is cut again.
        return self._look(image, aligned.crop)

    def warm_up(self) -> None:
        """Run the kernels once."""
        evidence, _ = split_maps(self._bank(np.zeros((1, *FaceCrop.SHAPE), np.uint8))[0])
        refine(evidence, self.search(evidence)[0])

    def _look(self, image: Image, crop: FaceCrop) -> Aligned | None:
        evidence, verdicts = split_maps(self._bank(crop.pixels(image)[None])[0])
        presence = float(verdicts[channels.PRESENCE])
        if not presence > _HOPELESS:
            return None
        placement, _ = self.search(evidence)
        rotation = rotations.from_axes(verdicts[channels.ACROSS], verdicts[channels.BACKWARDS])
        # The habits are blended between views, so that no point jumps as the view changes.
        first, share = divmod(min(max(rotations.turn_of(rotation) / 30 + 3, 0), 5.999), 1)
        before, after = self._habits[int(first) : int(first) + 2]
        cells = refine(evidence, placement) + before + share * (after - before)
        points = crop.to_frame(cells * LANDMARK_STRIDE + FIRST_CELL)
        return Aligned(
            points,
            verdicts[channels.VISIBILITY] > 0,
            placement.view,
            rotations.spun(rotation, crop.angle),
            presence,
            FaceCrop(*framing(points)),
        )


def _fits(used: FaceCrop, found: FaceCrop) -> bool:
    shift = math.hypot(found.x - used.x, found.y - used.y)
    turn = abs(math.remainder(found.angle - used.angle, math.tau))
    return shift < 0.065 * used.size and 0.92 < found.size / used.size < 1.09 and turn < 0.15

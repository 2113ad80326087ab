"""The face's HDT, with a branch for each view, and the sketch that it makes in a window."""

import math
from dataclasses import dataclass

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces import channels
from hdtcore.faces.channels import FACE, LEAVES, OFFSETS, PART_STRIDE
from hdtcore.faces.markup import VIEWS
from hdtcore.faces.windows import FaceCrop, FaceWindow
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.hdt import And, Hierarchy, Leaf, Link, Or, Pose, PoseMaps, Pruning, Spread, search

LAYOUTS_SHAPE = (len(VIEWS), len(LEAVES), 2)
"""Where each leaf usually is in each view, on an upright face of size 1 at the origin."""

PRUNING = Pruning(
    thresholds=dict.fromkeys(LEAVES, 3.5), window=(1.0, 1.0, 1.0), cap=2, reach=0.9, branching=2
)
# Of x, y, angle and size, how much to take from the parse. The root's maps give the rest.
_PARSE_SHARES = np.array([0.1, 0.25, 0.3, 0.55])
_HIDDEN_EYES = {VIEWS[0]: "left eye", VIEWS[-1]: "right eye"}


def _pose_maps(channel: int) -> PoseMaps:
    offsets = OFFSETS + 2 * channel
    return PoseMaps(offsets, offsets + 1, channels.ROLL, channels.LOG_SIZE)


def face_hierarchy(layouts: Floats) -> Hierarchy:
    """Return the HDT. Every node's scale is the face's size."""
    drop = float((layouts[:, -1, 1] - layouts[:, -2, 1]).mean())
    jaw = (Link("mouth", Pose(0, -drop / 2)), Link("chin", Pose(0, drop / 2)))
    branches = []
    for index, (view, layout) in enumerate(zip(VIEWS, layouts, strict=True)):
        places = dict(zip(LEAVES[:3], layout[:3], strict=True)) | {"jaw": layout[3:].mean(0)}
        places.pop(_HIDDEN_EYES.get(view, ""), None)
        branches.append(
            And(
                view,
                tuple(Link(part, Pose(x, y)) for part, (x, y) in places.items()),
                data=(FACE, channels.FIRST_VIEW + index),
                pose_maps=_pose_maps(FACE),
                spread=Spread(0.15, 0.5, 0.4),
                max_missing=len(places) - 2,
            )
        )
    return Hierarchy(
        [
            *(Leaf(name, (i,), _pose_maps(i), missing_cost=3.5) for i, name in enumerate(LEAVES)),
            And("jaw", jaw, spread=Spread(0.2, 0.7, 0.6), max_missing=1),
            *branches,
            Or("turned right", VIEWS[:3]),
            Or("turned left", VIEWS[4:]),
            Or("face", (VIEWS[3], "turned right", "turned left")),
        ]
    )


def default_weights(hierarchy: Hierarchy) -> Floats:
    """Return the weights that learning starts from."""
    weights = hierarchy.default_weights.copy()
    for view in VIEWS:
        # A profile has one leaf fewer to pay for.
        weights[hierarchy.weight_index(view, "bias")] = -9.0 if view in _HIDDEN_EYES else -10.0
        weights[hierarchy.weight_index(view, f"map {FACE}")] = 2.0
    return weights


@dataclass(frozen=True, slots=True)
class Sketch:
    """A face before its landmarks are placed.

    Attributes:
        crop: Where it is in the frame, how large, and how rolled.
        score: Minus the parse's energy.
        root: The log-odds of a face, at their highest in the window's middle.
    """

    crop: FaceCrop
    score: float
    root: float


class Finder:
    """Composes a face from the maps of a window."""

    def __init__(self, layouts: Floats, weights: Floats) -> None:
        self._hierarchy, self._weights = face_hierarchy(layouts), weights

    def __call__(self, window: FaceWindow, maps: Floats, *, threshold: float) -> Sketch | None:
        """Return the best face, or None if none composes or the root's map is too low."""
        root, own = root_estimate(maps)
        parses = search(self._hierarchy, self._weights, maps, PRUNING) if root > threshold else []
        if not parses:
            return None
        pose = own + _PARSE_SHARES * (parses[0].states[-1] - own)
        return Sketch(to_crop(window, pose), -parses[0].energy, root)


def root_estimate(maps: Floats) -> tuple[float, Floats]:
    """Return the peak of the face's map in the window's middle, and the pose that it gives."""
    middle = maps[FACE, 3:-3, 3:-3]
    row, column = divmod(int(middle.argmax()), middle.shape[1])
    cell = maps[:, row + 3, column + 3].tolist()
    dx, dy, angle, log_size = (cell[channel] for channel in _pose_maps(FACE))
    return cell[FACE], np.array([column + 3 + dx, row + 3 + dy, angle, log_size])


def to_crop(window: FaceWindow, pose: Floats) -> FaceCrop:
    """Return the crop of a face whose x, y, angle and log size are in a window's cells."""
    x, y, angle, log_size = pose.tolist()
    middle = (window.SHAPE[0] - 1) / 2 - CELL_ORIGIN
    offset = window.turn * complex(x * PART_STRIDE - middle, y * PART_STRIDE - middle)
    size = math.exp(min(max(log_size, 1.0), 3.0)) * PART_STRIDE * abs(window.turn)
    return FaceCrop(window.x + offset.real, window.y + offset.imag, size, window.angle + angle)

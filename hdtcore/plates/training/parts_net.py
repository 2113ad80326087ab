"""The plate parts' filter bank, and its training batches."""

import numpy as np

from hdtcore.arrays import Flags, Floats
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.learning.chance import Rng, pick
from hdtcore.learning.parts_bank import PartsNet, PartsTarget
from hdtcore.plates import channels
from hdtcore.plates.channels import PART_STRIDE, PLATE, leaf_points
from hdtcore.plates.training.corpus import Scene
from hdtcore.plates.training.view_samples import View, ViewSampler
from hdtcore.plates.windows import PlateWindow

SHAPE, _SIZE = PlateWindow.SHAPE, PlateWindow.OBJECT_SIZE


def parts_net() -> PartsNet:
    """Return an untrained net, for the maps that `channels` lists."""
    biases = dict.fromkeys(range(PLATE + 1), -5.0)
    biases |= {channels.LOG_WIDTH: 2.5, channels.LOG_HEIGHT: 1.5}
    return PartsNet(channels.CHANNELS, (1, 2, 3, 1), biases)


def plate_window(
    rng: Rng, sampler: ViewSampler, *, turn: Floats | None = None, hide: float = 0.08
) -> View:
    """Return a window on a plate, as far off centre and off size as the root's map leaves it."""
    x, y = np.array(SHAPE[::-1]) / 2 + rng.normal(0, (4, 2.5))
    size = _SIZE * np.exp(rng.normal(0, 0.14))
    return sampler.plate(rng, SHAPE, (x, y), size, turn=turn, hide=hide)


def parts_batch(
    rng: Rng, sampler: ViewSampler, false_windows: list[tuple[Scene, PlateWindow]]
) -> list[PartsTarget]:
    """Return plates, clutter, and windows that the root opened in error."""
    views = [plate_window(rng, sampler) for _ in range(30)]
    views += [sampler.clutter(rng, SHAPE, 10) for _ in range(7 if false_windows else 18)]
    while len(views) < 48:
        views.append(sampler.revisit(rng, *pick(rng, false_windows), SHAPE, _SIZE))
    return list(map(_target, views))


def _target(view: View) -> PartsTarget:
    target = PartsTarget(view.image, channels.CHANNELS, PLATE, channels.OFFSETS)
    for plate in reversed(view.targets):
        corners = (plate.corners - CELL_ORIGIN) / PART_STRIDE
        points = np.concatenate([leaf_points(corners), corners.mean(0, keepdims=True)])
        across = complex(*(points[5] - points[7]))
        upright = complex(*(points[6] - points[4])) / 1j
        if not 0.55 < max(abs(across), 1.5 * abs(upright)) * PART_STRIDE / _SIZE < 1.7:
            target.excuse(points)
            continue
        seen = np.ones(len(points), bool)
        seen[:PLATE] = plate.exact & ~_is_hidden(view, leaf_points(plate.corners))
        near = target.add(points, seen, exactness=0.2 if plate.exact else 0.05)
        if plate.rows is not None:
            target.estimate(channels.TWO_ROWS, [plate.rows - 1], near[PLATE], 2)
        if plate.exact:
            target.estimate(channels.ROLL, _polar(across), near[PLATE], 0.6)
            target.estimate(channels.LEAN, _polar(upright), near.max(0), 0.06)
        else:
            target.weights[:PLATE] = 0
    return target


def _polar(edge: complex) -> tuple[float, float]:
    return float(np.angle(edge)), float(np.log(abs(edge)))


def _is_hidden(view: View, points: Floats) -> Flags:
    x, y, width, height = view.hidden or (0, 0, 0, 0)
    return np.asarray(((points > (x, y)) & (points < (x + width, y + height))).all(1))

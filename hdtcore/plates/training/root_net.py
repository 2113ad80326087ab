"""The plate root's filter bank, and its training batches."""

from torch import nn

from hdtcore.geometry import bounding_box
from hdtcore.learning.chance import Rng, log_between, pick
from hdtcore.learning.layers import convolution
from hdtcore.learning.root_bank import RootNet, RootTarget
from hdtcore.plates.training.corpus import Scene
from hdtcore.plates.training.view_samples import View, ViewSampler
from hdtcore.plates.windows import PlateWindow, plate_size

ROOT_SHAPE = (96, 96)
_SIZES = (18.0, 50.0)


def root_net() -> RootNet:
    """Return an untrained net."""
    stem = convolution(1, 8, 4, stride=2), convolution(8, 16, stride=2)
    return RootNet(nn.Sequential(*stem, convolution(16, 32, stride=2)), reaches=(1, 2))


def root_batch(
    rng: Rng, sampler: ViewSampler, false_windows: list[tuple[Scene, PlateWindow]]
) -> list[RootTarget]:
    """Return plates, clutter, and windows that were opened in error."""
    views = [sampler.clutter(rng, ROOT_SHAPE, 7) for _ in range(12 if false_windows else 28)]
    for _ in range(28 if false_windows else 0):
        scene, window = pick(rng, false_windows)
        views.append(sampler.revisit(rng, scene, window, ROOT_SHAPE, PlateWindow.ROOT_SIZE))
    for _ in range(36):
        x, y = rng.uniform(10, ROOT_SHAPE[0] - 10, 2)
        views.append(sampler.plate(rng, ROOT_SHAPE, (x, y), log_between(rng, *_SIZES)))
    return list(map(_target, views))


def _target(view: View) -> RootTarget:
    target = RootTarget(view.image, _SIZES)
    for plate in view.targets:
        x, y = plate.corners.mean(0)
        target.add(PlateWindow(x, y, plate_size(plate.corners)), bounding_box(plate.corners)[2:])
    return target

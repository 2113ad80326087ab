"""The root's filter bank: it runs over whole frames, so it is as small as recall allows."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Floats
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.geometry import bounding_box
from hdtcore.learning.layers import convolution, focal_loss, respond
from hdtcore.plates.rendering.chance import Rng, log_between, pick
from hdtcore.plates.training.corpus import Scene
from hdtcore.plates.training.view_samples import View, ViewSampler
from hdtcore.plates.windows import ROOT_SIZE, ROOT_STRIDE, Window, plate_size

SIDE = 96
_SIZES = (18.0, 50.0)
_CELLS = np.stack(np.meshgrid(*[np.arange(SIDE // ROOT_STRIDE)] * 2))


class RootNet(nn.Module):
    """Pixels in; for each cell, the log-odds of a plate, dx and dy to it, and its log size."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(1, 8, 4, stride=2),
            convolution(8, 16, stride=2),
            convolution(16, 32, stride=2),
        )
        self.near, self.far = convolution(32, 32), convolution(32, 32, dilation=2)
        self.mix = convolution(32, 32, 1)
        self.head = nn.Conv2d(32, 4, 1)
        with torch.no_grad():
            # Filters that start blind to brightness learn much sooner from raw grey levels.
            first = next(self.stem.parameters())
            first[1:] -= first[1:].mean((2, 3), keepdim=True)
            self.get_parameter("head.bias")[0] = -4.0

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, 4, height / 8, width / 8)."""
        maps = self.stem(pixels)
        maps = maps + self.near(maps)
        maps = self.head(self.mix(maps + self.far(maps)))
        return torch.as_tensor(maps)


def root_loss(
    net: RootNet, sampler: ViewSampler, false_windows: list[tuple[Scene, Window]], rng: Rng
) -> Tensor:
    """Return the loss on a batch of plates, clutter, and windows that were opened in error."""
    views = [sampler.clutter(rng, (SIDE, SIDE), 7) for _ in range(12 if false_windows else 28)]
    for _ in range(28 if false_windows else 0):
        views.append(sampler.revisit(rng, *pick(rng, false_windows), (SIDE, SIDE), ROOT_SIZE))
    for _ in range(36):
        x, y = rng.uniform(10, SIDE - 10, 2)
        views.append(sampler.plate(rng, (SIDE, SIDE), (x, y), log_between(rng, *_SIZES)))
    maps = respond(net, np.stack([view.image for view in views]))
    wanted = torch.from_numpy(np.stack([_wanted(view) for view in views]))
    present, counted = wanted[:, 0], wanted[:, 4]
    misplaced = functional.l1_loss(maps[:, 1:], wanted[:, 1:4], reduction="none")
    misplaced = misplaced.sum(1) + 2 * misplaced[:, 2]
    return (
        (focal_loss(maps[:, 0], present) * counted + 0.5 * misplaced * present).sum()
    ) / present.sum()


def _wanted(view: View) -> Floats:
    """Return the four maps that the net should give, and a fifth: which cells count."""
    wanted = np.zeros((5, *_CELLS.shape[1:]), np.float32)
    wanted[4] = 1
    for target in view.targets:
        size = plate_size(target.corners)
        if size > 1.6 * _SIZES[1]:  # another octave's plate, whose letters are no plates
            continue
        offsets = ((target.corners.mean(0) - CELL_ORIGIN) / ROOT_STRIDE)[:, None, None] - _CELLS
        reach = np.array(bounding_box(target.corners)[2:]) / ROOT_STRIDE * 0.35 + 0.8
        wanted[4, (np.abs(offsets) < reach[:, None, None]).all(0)] = 0
        if 0.99 * _SIZES[0] <= size <= 1.01 * _SIZES[1]:
            near = np.hypot(*offsets) < 0.8
            wanted[0, near], wanted[1:3, near] = 1, offsets[:, near]
            wanted[3, near], wanted[4, near] = np.log(size / ROOT_SIZE), 1
    return wanted

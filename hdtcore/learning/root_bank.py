"""A root's filter bank: it runs over whole frames, so it is as small as recall allows."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Floats, Image
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.hdt.windows import ROOT_STRIDE, Window
from hdtcore.learning.layers import convolution, focal_loss, respond

_WIDTH = 32


class RootNet(nn.Module):
    """Pixels in; for each cell, the log-odds of an object, dx and dy to it, and its log size.

    Args:
        stem: Layers that reduce a picture by 8, to 32 maps.
        reaches: The dilation of each layer after them.
    """

    def __init__(self, stem: nn.Sequential, reaches: Sequence[int]) -> None:
        super().__init__()
        self.stem = stem
        self.context = nn.ModuleList(convolution(_WIDTH, _WIDTH, dilation=r) for r in reaches)
        self.mix = convolution(_WIDTH, _WIDTH, 1)
        self.head = nn.Conv2d(_WIDTH, 4, 1)
        with torch.no_grad():
            # Filters that start blind to brightness learn much sooner from raw grey levels.
            first = next(self.stem.parameters())
            first[1:] -= first[1:].mean((2, 3), keepdim=True)
            self.get_parameter("head.bias")[0] = -4.0

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, 4, height / 8, width / 8)."""
        maps = self.stem(pixels)
        for layer in self.context:
            maps = maps + layer(maps)
        return torch.as_tensor(self.head(self.mix(maps)))


class RootTarget:
    """The maps that a root's net should give for one square picture, and which cells count.

    Args:
        image: The picture.
        sizes: The least and greatest size of object that the net should answer to.
        elsewhere: How much the cells away from any object count.
    """

    def __init__(self, image: Image, sizes: tuple[float, float], *, elsewhere: float = 1) -> None:
        self.image, self._sizes = image, sizes
        self._cells = np.indices((len(image) // ROOT_STRIDE,) * 2)[::-1]
        self.maps: Floats = np.zeros((5, *self._cells.shape[1:]), np.float32)
        self.maps[4] = elsewhere

    def add(self, window: Window, extent: tuple[float, float]) -> None:
        """Mark an object of this width and height. One with a score below 0 is only excused."""
        smallest, largest = self._sizes
        if window.size > 1.6 * largest:  # another octave's object, whose parts are no objects
            return
        centre = (np.array([window.x, window.y]) - CELL_ORIGIN) / ROOT_STRIDE
        offsets = centre[:, None, None] - self._cells
        reach = np.array(extent) / ROOT_STRIDE * 0.35 + 0.8
        around = (np.abs(offsets) < reach[:, None, None]).all(0)
        self.maps[4, around] = self.maps[0, around]
        if 0.99 * smallest <= window.size <= 1.01 * largest and window.score >= 0:
            near = np.hypot(*offsets) < 0.8
            self.maps[0, near], self.maps[1:3, near] = 1, offsets[:, near]
            self.maps[3, near], self.maps[4, near] = np.log(window.size / window.ROOT_SIZE), 1


def root_loss(net: RootNet, targets: Sequence[RootTarget]) -> Tensor:
    """Return the loss on a batch, for each cell that is on an object."""
    maps = respond(net, np.stack([target.image for target in targets]))
    wanted = torch.from_numpy(np.stack([target.maps for target in targets]))
    present, counted = wanted[:, 0], wanted[:, 4]
    misplaced = functional.l1_loss(maps[:, 1:], wanted[:, 1:4], reduction="none")
    misplaced = misplaced.sum(1) + 2 * misplaced[:, 2]
    total = (focal_loss(maps[:, 0], present) * counted + 0.5 * misplaced * present).sum()
    return total / present.sum().clamp(min=1)

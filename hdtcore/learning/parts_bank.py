"""A parts' filter bank: the potentials of an HDT's leaves and root inside one window.

Its maps are log-odds for each leaf and then the root; any other log-odds; dx and dy to each leaf
and to the root; and any other estimates.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.learning.layers import Standardise, convolution, respond

_STRIDE = 4


class PartsNet(nn.Module):
    """A window in; maps at a quarter of its size out.

    Args:
        channels: How many maps.
        reaches: The dilation of each layer at an eighth of the size.
        biases: By channel, where training starts.
    """

    def __init__(self, channels: int, reaches: Sequence[int], biases: Mapping[int, float]) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Standardise(),
            convolution(1, 16, 4, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 32),
        )
        self.halve = convolution(32, 48, stride=2)
        self.coarse = nn.ModuleList(convolution(48, 48, dilation=reach) for reach in reaches)
        self.spread = convolution(48, 32, 1)
        self.merge = convolution(32, 48)
        self.head = nn.Conv2d(48, channels, 1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.get_parameter("head.bias")[list(biases)] = torch.tensor(list(biases.values()))

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, channels, height / 4, width / 4)."""
        fine = self.fine(pixels)
        coarse = self.halve(fine)
        for layer in self.coarse:
            coarse = coarse + layer(coarse)
        context = functional.interpolate(self.spread(coarse), scale_factor=2)
        return torch.as_tensor(self.head(self.merge(fine + context)))


class PartsTarget:
    """The maps that a parts' net should give for one window, and how much each cell counts.

    Args:
        image: The window.
        channels: How many maps.
        root: The root's channel, which is the number of leaves.
        offsets: The first channel that is not log-odds.
    """

    def __init__(self, image: Image, channels: int, root: int, offsets: int) -> None:
        self.image, self.root, self.offsets = image, root, offsets
        self._cells = np.indices([side // _STRIDE for side in image.shape])[::-1]
        self.both = np.zeros((2, channels, *self._cells.shape[1:]), np.float32)
        self.wanted, self.weights = self.both
        self.weights[:root], self.weights[root] = 1, 2

    def excuse(self, points: Floats) -> None:
        """Let the net say anything near the leaves and centre of an object of another size."""
        self.weights[: self.root + 1] *= np.hypot(*self._towards(points).swapaxes(0, 1)) > 3

    def add(self, points: Floats, seen: Flags, *, exactness: float) -> Flags:
        """Mark the leaves and centre, in cells, that are seen. Return the cells near each."""
        towards, root = self._towards(points), self.root
        distances = np.hypot(towards[:, 0], towards[:, 1])
        # The root's peak is flat-topped, so that its height is the chance of an object.
        peaks = np.exp(-0.5 * (distances / 0.7) ** 2)
        peaks[root] = (2.0 - distances[root]).clip(0, 1)
        self.wanted[: root + 1] = np.maximum(self.wanted[: root + 1], peaks * seen[:, None, None])

        near = (distances < 1.3) & seen[:, None, None]
        placing, pairs = slice(self.offsets, self.offsets + 2 * (root + 1)), near.repeat(2, 0)
        self.wanted[placing][pairs] = towards.reshape(pairs.shape)[pairs]
        self.weights[placing][pairs] = exactness
        return np.asarray(near)

    def estimate(self, first: int, values: Sequence[float], cells: Flags, weight: float) -> None:
        """Ask for these values at some cells of the channels from `first`."""
        channels = slice(first, first + len(values))
        self.wanted[channels, cells] = np.array(values)[:, None]
        self.weights[channels, cells] = weight

    def _towards(self, points: Floats) -> Floats:
        return np.asarray(points[:, :, None, None] - self._cells)


def parts_loss(net: PartsNet, targets: Sequence[PartsTarget]) -> Tensor:
    """Return the mean loss on a batch."""
    maps = respond(net, np.stack([target.image for target in targets]))
    wanted, weights = torch.from_numpy(np.stack([target.both for target in targets], 1))
    odds, lengths = slice(targets[0].offsets), slice(targets[0].offsets, None)
    surprise = functional.binary_cross_entropy_with_logits(
        maps[:, odds], wanted[:, odds], weights[:, odds], reduction="sum"
    )
    misplaced = ((maps[:, lengths] - wanted[:, lengths]).abs() * weights[:, lengths]).sum()
    loss: Tensor = (0.25 * surprise + misplaced) / len(targets)
    return loss

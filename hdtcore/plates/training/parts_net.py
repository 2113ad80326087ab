"""The parts' filter bank: the potentials of the plate's leaves and root inside one window."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Flags, Floats
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.learning.layers import Standardise, convolution, respond
from hdtcore.plates import channels
from hdtcore.plates.channels import PART_STRIDE, PLATE, leaf_points
from hdtcore.plates.rendering.chance import Rng, pick
from hdtcore.plates.training.corpus import Scene
from hdtcore.plates.training.view_samples import View, ViewSampler
from hdtcore.plates.windows import WINDOW_HEIGHT, WINDOW_PLATE_SIZE, WINDOW_WIDTH, Window

SHAPE = (WINDOW_HEIGHT, WINDOW_WIDTH)
_CELLS = np.stack(np.meshgrid(*(np.arange(side // PART_STRIDE) for side in SHAPE[::-1])))


class PartsNet(nn.Module):
    """A window in; the maps that `channels` lists out."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            Standardise(),
            convolution(1, 16, 4, stride=2),
            convolution(16, 32, stride=2),
            convolution(32, 32),
        )
        self.halve = convolution(32, 48, stride=2)
        self.coarse = nn.ModuleList(convolution(48, 48, dilation=reach) for reach in (1, 2, 3, 1))
        self.spread = convolution(48, 32, 1)
        self.merge = convolution(32, 48)
        self.head = nn.Conv2d(48, channels.CHANNELS, 1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            bias = self.get_parameter("head.bias")
            bias[: PLATE + 1], bias[channels.LOG_WIDTH], bias[channels.LOG_HEIGHT] = -5.0, 2.5, 1.5

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, height, width) pixels to (n, CHANNELS, height / 4, width / 4)."""
        fine = self.fine(pixels)
        coarse = self.halve(fine)
        for layer in self.coarse:
            coarse = coarse + layer(coarse)
        context = functional.interpolate(self.spread(coarse), scale_factor=2)
        return torch.as_tensor(self.head(self.merge(fine + context)))


def plate_window(
    rng: Rng, sampler: ViewSampler, *, turn: Floats | None = None, hide: float = 0.08
) -> View:
    """Return a window on a plate, as far off centre and off size as the root's map leaves it."""
    x, y = np.array(SHAPE[::-1]) / 2 + rng.normal(0, (4, 2.5))
    size = WINDOW_PLATE_SIZE * np.exp(rng.normal(0, 0.14))
    return sampler.plate(rng, SHAPE, (x, y), size, turn=turn, hide=hide)


def parts_loss(
    net: PartsNet, sampler: ViewSampler, false_windows: list[tuple[Scene, Window]], rng: Rng
) -> Tensor:
    """Return the loss on a batch of plates, clutter, and windows that the root opened in error."""
    views = [plate_window(rng, sampler) for _ in range(30)]
    views += [sampler.clutter(rng, SHAPE, 10) for _ in range(7 if false_windows else 18)]
    while len(views) < 48:
        views.append(sampler.revisit(rng, *pick(rng, false_windows), SHAPE, WINDOW_PLATE_SIZE))
    maps = respond(net, np.stack([view.image for view in views]))
    wanted, weights = torch.from_numpy(np.stack([_wanted(view) for view in views], 1))
    odds, lengths = slice(channels.OFFSETS), slice(channels.OFFSETS, None)
    surprise = functional.binary_cross_entropy_with_logits(
        maps[:, odds], wanted[:, odds], weights[:, odds], reduction="sum"
    )
    misplaced = ((maps[:, lengths] - wanted[:, lengths]).abs() * weights[:, lengths]).sum()
    loss: Tensor = (0.25 * surprise + misplaced) / len(views)
    return loss


def _wanted(view: View) -> Floats:
    """Return the maps that the net should give, and how much each of their cells counts."""
    both = np.zeros((2, channels.CHANNELS, *_CELLS.shape[1:]), np.float32)
    wanted, weights = both
    weights[:PLATE], weights[PLATE] = 1, 2
    for target in reversed(view.targets):
        corners = (target.corners - CELL_ORIGIN) / PART_STRIDE
        points = np.concatenate([leaf_points(corners), corners.mean(0, keepdims=True)])
        offsets = points[:, :, None, None] - _CELLS
        distances = np.hypot(offsets[:, 0], offsets[:, 1])
        across = complex(*(points[5] - points[7]))
        upright = complex(*(points[6] - points[4])) / 1j
        if not 0.55 < max(abs(across), 1.5 * abs(upright)) * PART_STRIDE / WINDOW_PLATE_SIZE < 1.7:
            weights[: PLATE + 1] *= distances > 3  # a plate, but another window's
            continue

        seen = np.ones(len(points), bool)
        seen[:PLATE] = target.exact & ~_is_hidden(view, leaf_points(target.corners))
        if not target.exact:
            weights[:PLATE] = 0
        # The root's peak is flat-topped, so that its height is the chance of a plate.
        peaks = np.exp(-0.5 * (distances / 0.7) ** 2)
        peaks[PLATE] = (2.0 - distances[PLATE]).clip(0, 1)
        wanted[: PLATE + 1] = np.maximum(wanted[: PLATE + 1], peaks * seen[:, None, None])

        near = (distances < 1.3) & seen[:, None, None]
        placing = slice(channels.OFFSETS, channels.ROLL)
        near_pairs = near.repeat(2, 0)
        wanted[placing][near_pairs] = offsets.reshape(near_pairs.shape)[near_pairs]
        weights[placing][near_pairs] = 0.2 if target.exact else 0.05
        if target.rows is not None:
            wanted[channels.TWO_ROWS, near[PLATE]] = target.rows - 1
            weights[channels.TWO_ROWS, near[PLATE]] = 2
        if target.exact:
            for first, edge, cells, weight in (
                (channels.ROLL, across, near[PLATE], 0.6),
                (channels.LEAN, upright, near.any(0), 0.06),
            ):
                wanted[first, cells], wanted[first + 1, cells] = np.angle(edge), np.log(abs(edge))
                weights[first : first + 2, cells] = weight
    return both


def _is_hidden(view: View, points: Floats) -> Flags:
    x, y, width, height = view.hidden or (0, 0, 0, 0)
    return np.asarray(((points > (x, y)) & (points < (x + width, y + height))).all(1))

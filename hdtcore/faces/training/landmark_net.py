"""The landmarks' filter bank: a score and an offset for each point at each cell of a crop."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.faces import channels
from hdtcore.faces.channels import FIRST_CELL, LANDMARK_STRIDE
from hdtcore.faces.markup import LANDMARKS
from hdtcore.faces.training.corpus import Portrait
from hdtcore.faces.training.samples import Sighting, View, ViewSampler
from hdtcore.faces.windows import FaceCrop
from hdtcore.learning.chance import Rng, log_between, pick
from hdtcore.learning.layers import Standardise, convolution, respond

_SIDE = FaceCrop.SHAPE[0]
_GRID = _SIDE // LANDMARK_STRIDE
_CELLS = torch.cartesian_prod(torch.arange(_GRID), torch.arange(_GRID)).flip(1).T.float()
_MIDDLE = (_SIDE - 1) / 2
_PORTRAITS = 56


class LandmarkNet(nn.Module):
    """A crop in; the maps that `channels` describes out."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Standardise(), convolution(1, 16, 4, stride=2), convolution(16, 32, stride=2)
        )
        self.finest = convolution(32, 32)
        self.to_fine, self.fine = convolution(32, 64, stride=2), convolution(64, 64)
        self.to_coarse = convolution(64, 96, stride=2)
        self.coarse = nn.ModuleList(convolution(96, 96) for _ in range(3))
        self.whole = nn.Sequential(
            convolution(96, 96, stride=2), convolution(96, 192, 3, padding=0)
        )
        self.layout = nn.Conv2d(192, 96, 1)
        self.verdicts = nn.Conv2d(192, _GRID**2, 1)
        self.spread = convolution(96, 64, 1)
        self.merge, self.widen = convolution(64, 64), convolution(64, 128, 1)
        self.sharpen = convolution(64, 64)
        self.head = nn.Conv2d(128, 3 * LANDMARKS, 1)
        with torch.no_grad():
            self.head.weight.mul_(0.1)

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, 96, 96) pixels to (n, 3 * 68 + 1, 12, 12)."""
        finest = self.stem(pixels)
        fine = self.to_fine(finest + self.finest(finest))
        fine = fine + self.fine(fine)
        coarse = self.to_coarse(fine)
        for layer in self.coarse[:-1]:
            coarse = coarse + layer(coarse)
        whole = self.whole(coarse)
        coarse = coarse + self.coarse[-1](coarse + self.layout(whole))
        fine = self.merge(fine + functional.interpolate(self.spread(coarse), scale_factor=2))
        maps = self.head(self.widen(fine + self.sharpen(fine)))
        return torch.cat([maps, self.verdicts(whole).reshape(-1, 1, _GRID, _GRID)], 1)


def face_crop(rng: Rng, sampler: ViewSampler) -> View:
    """Return a crop of a face, as far off as a parse or the last frame leaves it."""
    x, y, log_size, angle = rng.normal(0, (3, 3, 0.065, 0.12)) * pick(rng, [0.6, 1, 1, 1, 2])
    size = FaceCrop.OBJECT_SIZE * np.exp(log_size)
    return sampler.portrait(rng, FaceCrop.SHAPE, (_MIDDLE + x, _MIDDLE + y), size, angle)


def landmark_loss(
    net: LandmarkNet, sampler: ViewSampler, false_windows: Sequence[Sighting], rng: Rng
) -> Tensor:
    """Return the loss on a batch of portraits, and of crops that only say whether it is a face."""
    views = [face_crop(rng, sampler) for _ in range(_PORTRAITS)]
    portraits = [view.portrait for view in views if view.portrait]
    shape, middle, size = FaceCrop.SHAPE, (_MIDDLE, _MIDDLE), FaceCrop.OBJECT_SIZE
    for pool, count in ((sampler.sightings, 2), (false_windows, 5)):
        for _ in range(count if pool else 0):
            views.append(sampler.sighting(rng, pick(rng, pool), shape, middle, size))
    present = [True] * (_PORTRAITS + 2 * bool(sampler.sightings))
    # A crop that has slid off its face, or has closed in on a part of it, has lost it.
    astray = np.exp(2j * np.pi * rng.random()) * size * log_between(rng, 0.65, 1.0)
    lost = pick(rng, [((_MIDDLE + astray.real, _MIDDLE + astray.imag), size), (middle, 2.6 * size)])
    views.append(sampler.portrait(rng, shape, *lost, 0.0))
    while len(views) < _PORTRAITS + 12:
        if not (view := sampler.clutter(rng, shape, size)).faces:
            views.append(view)
    present += [False] * (len(views) - len(present))

    outputs = respond(net, np.stack([view.image for view in views])).flatten(2)
    verdicts = outputs[:, -1]
    telling = functional.binary_cross_entropy_with_logits(
        verdicts[:, channels.PRESENCE], torch.tensor(present).float()
    )
    placing = _point_loss(outputs[:_PORTRAITS, :-1], portraits)
    return placing + _pose_loss(verdicts[:_PORTRAITS], portraits) + 2 * telling


def _point_loss(maps: Tensor, portraits: list[Portrait]) -> Tensor:
    points = np.stack([portrait.points for portrait in portraits]).transpose(0, 2, 1)
    truth = torch.from_numpy((points - FIRST_CELL) / LANDMARK_STRIDE).float()  # (n, 2, 68)
    trust = torch.from_numpy(np.stack([portrait.trust for portrait in portraits])).float()
    log_chances = maps[:, :LANDMARKS].log_softmax(2)
    chances = log_chances.exp()
    offsets = maps[:, LANDMARKS:].reshape(len(maps), 2, LANDMARKS, -1)
    expected = (chances[:, None] * offsets).sum(3) + (chances @ _CELLS.T).transpose(1, 2)

    # The four cells round each point share it, and each must also point at it alone.
    inside = truth.clamp(0, _GRID - 1.001)[..., None]
    corners = inside.floor() + torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1]])[:, None]
    shares = (1 - (corners - inside).abs()).prod(1)
    cells = (corners[:, 1] * _GRID + corners[:, 0]).long()
    surprise = -(log_chances.gather(2, cells) * shares).sum(2)
    own = offsets.gather(3, cells[:, None].expand(-1, 2, -1, -1)) + corners
    alone = (_length(own - truth[..., None]) * shares).sum(2)
    pixels = LANDMARK_STRIDE * (_length(expected - truth) + 0.3 * alone)
    return ((pixels + 0.5 * surprise) * trust).mean()


def _pose_loss(verdicts: Tensor, portraits: list[Portrait]) -> Tensor:
    axes = torch.from_numpy(np.stack([portrait.rotation for portrait in portraits])).float()
    astray = _length(verdicts[:, channels.ACROSS] - axes[..., 0])
    astray = astray + _length(verdicts[:, channels.BACKWARDS] - axes[..., 2])
    turning = (astray * torch.tensor([portrait.rotation_trust for portrait in portraits])).mean()
    viewing = functional.cross_entropy(
        verdicts[:, channels.VIEW_SCORES], torch.tensor([portrait.view for portrait in portraits])
    )
    hiding = functional.binary_cross_entropy_with_logits(
        verdicts[:, channels.VISIBILITY],
        torch.from_numpy(np.stack([portrait.visible for portrait in portraits])).float(),
        torch.tensor([float(portrait.trust.max() == 1) for portrait in portraits])[:, None],
    )
    return 1.5 * turning + 0.1 * viewing + 0.5 * hiding


def _length(vectors: Tensor) -> Tensor:
    """Return the length along the second axis, with a gradient at zero."""
    return ((vectors * vectors).sum(1) + 1e-4).sqrt()

"""The learned dictionary: a filter bank trained on variants of the examples. Needs PyTorch."""

import functools
import itertools

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Image
from hdtcore.learning.chance import Rng, between, log_between, pick
from hdtcore.learning.descent import Schedule, to_onnx
from hdtcore.learning.layers import as_batch, convolution, reduced_precision
from hdtcore.learning.stages import Training
from hdtcore.objects.structure import Structure
from hdtcore.objects.training.variation import Change, Variations

_SCHEDULE = Schedule("filter bank", 3000, 8e-3, 1e-4)
_OBJECTS, _OTHERS = 14, 6
_VARIED = Change(shift=2.0, turn=0.09, bend=1.3, stretch=0.07, transplant=0.4)
_EVEN_ODDS = 3.5  # added to a part's log-probability, so that 0 is a plausible place


class ObjectNet(nn.Module):
    """A window in; the maps that `LearnedDictionary` describes out."""

    def __init__(self, parts: int) -> None:
        super().__init__()
        self.stem = convolution(3, 16, 4, stride=2)
        widths = (16, 32, 48, 64)
        self.down = nn.ModuleList(
            convolution(a, b, stride=2) for a, b in itertools.pairwise(widths)
        )
        self.context = nn.ModuleList(convolution(64, 64, dilation=reach) for reach in (1, 2, 1))
        self.narrow = nn.ModuleList(convolution(a, b, 1) for a, b in ((64, 48), (48, 32), (32, 16)))
        self.merge = nn.ModuleList(convolution(width, width) for width in (48, 32, 16))
        self.verdict, self.parts = nn.Conv2d(64, 1, 1), nn.Conv2d(32, parts, 1)
        self.figure = nn.Conv2d(16, 1, 1)

    def heads(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the parts' log-probabilities at every other cell, the figure, and the verdict."""
        skips = [self.stem((pixels - 128) / 64)]
        for layer in self.down:
            skips.append(layer(skips[-1]))
        maps = skips.pop()
        for layer in self.context:
            maps = maps + layer(maps)
        verdict, levels = self.verdict(maps).mean((2, 3), keepdim=True), []
        for narrow, merge, skip in zip(self.narrow, self.merge, reversed(skips), strict=True):
            maps = merge(skip + functional.interpolate(narrow(maps), size=skip.shape[2:]))
            levels.append(maps)
        scores = self.parts(levels[1]).float()
        return scores.flatten(2).log_softmax(2).reshape(scores.shape), self.figure(maps), verdict

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 3, height, width) pixels to (n, parts + 2, height / 2, width / 2)."""
        parts, figure, verdict = self.heads(pixels)
        parts = functional.interpolate(parts + _EVEN_ODDS, scale_factor=2, mode="bilinear")
        return torch.cat([parts, figure, verdict.expand_as(figure)], 1)


def train_bank(training: Training, variations: Variations, structure: Structure) -> bytes:
    """Train a net, and return its ONNX graph."""
    net = training.net("object", lambda: ObjectNet(len(structure.names)))
    training.stage(_SCHEDULE, net, functools.partial(_loss, net, variations, structure))
    return to_onnx(net, (2 * variations.shape[0], 2 * variations.shape[1]), colours=3)


def _loss(net: ObjectNet, variations: Variations, structure: Structure, rng: Rng) -> Tensor:
    variants = [variations(rng, _VARIED) for _ in range(_OBJECTS)]
    pictures = [variant.pixels for variant in variants]
    pictures += [_no_object(rng, variations) for _ in range(_OTHERS)]
    with reduced_precision():
        outputs = net.heads(as_batch(np.stack([_relit(rng, picture) for picture in pictures])))
    parts, figure, verdict = (output.float() for output in outputs)

    size = variations.shape[::-1]
    masks = torch.from_numpy(np.stack([cv2.resize(variant.mask, size) for variant in variants]))
    cutting = functional.binary_cross_entropy_with_logits(figure[:_OBJECTS, 0], masks / 255)
    places = (structure.places(np.array([variant.leaves for variant in variants])) - 0.5) / 2
    across, down = (
        (-0.5 * ((torch.arange(length) - place[..., None]) / 0.6) ** 2).softmax(2)
        for place, length in zip(
            torch.from_numpy(places).float().unbind(2), parts.shape[:1:-1], strict=True
        )
    )
    placing = -(parts[:_OBJECTS] * down[..., None] * across[:, :, None]).sum((2, 3)).mean()
    present = (torch.arange(len(pictures)) < _OBJECTS).float()
    telling = functional.binary_cross_entropy_with_logits(verdict.flatten(), present)
    return 10 * cutting + 0.3 * placing + telling


def _no_object(rng: Rng, variations: Variations) -> Image:
    """Return ground, or a window that shows the object but does not fit it."""
    if rng.random() < 0.55:
        return variations.ground(rng)
    wrong = [
        Change(shift=8, turn=0.2, zoom=between(rng, 1.9, 3), transplant=0.2),
        Change(shift=6, tilt=between(rng, 1.2, 5.1), transplant=0.4),
        Change(shift=6, zoom=between(rng, 0.3, 0.5), transplant=1),
    ]
    return variations(rng, pick(rng, wrong)).pixels[:, :: pick(rng, [1, -1])]


def _relit(rng: Rng, picture: Image) -> Image:
    """Change a YCrCb picture's exposure, saturation, hue and sharpness."""
    gain, saturation, hue = (
        log_between(rng, 0.7, 1.3),
        log_between(rng, 0.5, 1.4),
        rng.normal(0, 0.3),
    )
    cos, sin = saturation * np.cos(hue), saturation * np.sin(hue)
    linear = np.array([[gain * pick(rng, [1] * 9 + [-1]), 0, 0], [0, cos, -sin], [0, sin, cos]])
    shift = rng.normal(128, (15, 4, 4)) - linear @ np.full(3, 128)
    picture = cv2.transform(np.ascontiguousarray(picture), np.column_stack([linear, shift]))
    return cv2.GaussianBlur(picture, (3, 3), 0) if rng.random() < 0.15 else picture

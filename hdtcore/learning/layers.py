"""Layers that the filter banks share. Needs the `train` extra."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Image

Pair = int | tuple[int, int]


def reduced_precision() -> torch.autocast:
    """Use bfloat16 where the processor has it: nearly twice as fast there, far slower elsewhere."""
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def as_batch(pictures: Image) -> Tensor:
    """Return (n, height, width) or (n, height, width, 3) uint8 pictures as a net's input."""
    return torch.from_numpy(pictures).reshape(*pictures.shape[:3], -1).permute(0, 3, 1, 2).float()


def respond(net: nn.Module, pictures: Image) -> Tensor:
    """Return a net's float32 output for uint8 pictures, for training."""
    with reduced_precision():
        return torch.as_tensor(net(as_batch(pictures))).float()


def convolution(
    inputs: int,
    outputs: int,
    size: Pair = 3,
    *,
    stride: Pair = 1,
    dilation: int = 1,
    padding: int | None = None,
) -> nn.Sequential:
    """Return a convolution, batch normalisation and ReLU, which export as one fused operation."""
    height, width = (size, size) if isinstance(size, int) else size
    same = (dilation * ((height - 1) // 2), dilation * ((width - 1) // 2))
    return nn.Sequential(
        nn.Conv2d(
            inputs,
            outputs,
            size,
            stride,
            same if padding is None else padding,
            dilation,
            bias=False,
        ),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Standardise(nn.Module):
    """Removes each picture's own brightness and contrast."""

    def forward(self, pixels: Tensor) -> Tensor:
        """Map (n, 1, height, width) grey levels to mean 0 and a deviation near 1."""
        centred = pixels - pixels.mean((2, 3), keepdim=True)
        return centred / ((centred * centred).mean((2, 3), keepdim=True) + 4.0).sqrt()


def focal_loss(log_odds: Tensor, wanted: Tensor) -> Tensor:
    """Return each cell's cross-entropy, turned down where it is easy (Lin et al., 2017)."""
    surprise = functional.binary_cross_entropy_with_logits(log_odds, wanted, reduction="none")
    return surprise * (log_odds.sigmoid() - wanted).abs()

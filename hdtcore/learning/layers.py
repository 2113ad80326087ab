"""Layers that the filter banks share. Needs the `train` extra."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from hdtcore.arrays import Image

Pair = int | tuple[int, int]


def reduced_precision() -> torch.autocast:
    """Use bfloat16 where the processor has it: nearly twice as fast there, far slower elsewhere."""
    return torch.autocast("cpu", enabled=bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def respond(net: Callable[[Tensor], Tensor], pictures: Image) -> Tensor:
    """Return a net's float32 output for (n, height, width) uint8 pictures, for training."""
    with reduced_precision():
        return net(torch.from_numpy(pictures)[:, None].float()).float()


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

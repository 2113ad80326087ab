"""Seeded, resumable gradient descent for filter banks. Needs the `train` extra."""

import io
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hdtcore.arrays import Floats
from hdtcore.learning.layers import reduced_precision
from hdtcore.learning.progress import Progress

_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Schedule:
    """A stage of training. The rate falls in a straight line from `first_rate` to `last_rate`."""

    name: str
    steps: int
    first_rate: float
    last_rate: float

    def rate(self, step: int) -> float:
        """Return the learning rate at a step, after a short warm-up."""
        rate = self.first_rate + (self.last_rate - self.first_rate) * step / self.steps
        return rate * min(1.0, (step + 1) / 50)


def descend(
    net: nn.Module,
    batch_loss: Callable[[np.random.Generator], Tensor],
    schedule: Schedule,
    *,
    folder: Path,
    seed: int,
    progress: Progress,
) -> None:
    """Train `net` in place, carrying on from the stage's checkpoint in `folder` if there is one.

    Each step's batch depends only on the seed, the stage and the step, so a run that was
    interrupted ends with the same weights as one that was not.
    """
    hidden = [weight for weight in net.parameters() if weight.ndim > 1][1:-1]
    others = [weight for weight in net.parameters() if all(weight is not h for h in hidden)]
    momenta = [torch.zeros_like(weight) for weight in hidden]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.0, fused=True)
    path = folder / f"{schedule.name}.pt"
    done, recent = 0, 0.0
    if path.exists():
        saved = torch.load(path, weights_only=True)
        net.load_state_dict(saved["net"])
        adam.load_state_dict(saved["adam"])
        momenta, done, recent = saved["momenta"], saved["step"], saved["loss"]
    progress(schedule.name, min(done, schedule.steps), schedule.steps, recent)

    net.train()
    saved_at = time.monotonic()
    for step in range(done, schedule.steps):
        loss = batch_loss(np.random.default_rng([seed, step, *schedule.name.encode()]))
        net.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(net.parameters(), 10.0)
        adam.param_groups[0]["lr"] = schedule.rate(step)
        adam.step()
        with reduced_precision():
            for weight, momentum in zip(hidden, momenta, strict=True):
                _orthogonal_step(weight, momentum, schedule.rate(step))
        recent += (loss.item() - recent) / min(step + 1, 200)
        progress(schedule.name, step + 1, schedule.steps, recent)
        if step + 1 == schedule.steps or time.monotonic() - saved_at > _CHECKPOINT_SECONDS:
            state = {"net": net.state_dict(), "adam": adam.state_dict(), "momenta": momenta}
            torch.save({**state, "step": step + 1, "loss": recent}, path.with_suffix(".part"))
            path.with_suffix(".part").replace(path)
            saved_at = time.monotonic()
    net.eval()


@torch.no_grad()
def _orthogonal_step(weight: Tensor, momentum: Tensor, rate: float) -> None:
    # Muon (Jordan et al., 2024). `torch.optim.Muon` takes no convolutions, and always works in
    # bfloat16, which is many times slower than float32 on processors without it.
    assert weight.grad is not None
    momentum.lerp_(weight.grad, 0.07)
    update = weight.grad.lerp(momentum, 0.93).reshape(len(weight), -1)
    tall = update.shape[0] > update.shape[1]
    update = (update.T if tall else update) / (update.norm() + 1e-7)
    for _ in range(4):
        gram = update @ update.T
        update = torch.addmm(
            update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
        )
    step = (update.T if tall else update).reshape(weight.shape)
    weight.mul_(1 - 0.1 * rate).sub_(step, alpha=rate * 0.2 * max(update.shape) ** 0.5)


def flatten_state(net: nn.Module) -> Floats:
    """Return a net's weights and running statistics as one vector, to train on from."""
    return torch.cat([value.flatten().float() for value in net.state_dict().values()]).numpy()


def restore_state(net: nn.Module, state: Floats) -> None:
    """Undo `flatten_state`."""
    values = list(net.state_dict().values())
    pieces = np.split(state, np.cumsum([value.numel() for value in values[:-1]]))
    for value, piece in zip(values, pieces, strict=True):
        value.copy_(torch.from_numpy(piece).reshape(value.shape))


def to_onnx(
    net: nn.Module, shape: tuple[int, int], *, colours: int = 1, any_size: bool = False
) -> bytes:
    """Export a net that takes a batch of pictures, of this shape or of any."""
    axes = {0: "batch", 2: "height", 3: "width"} if any_size else {0: "batch"}
    graph = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor writes source paths into the graph.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            net.eval(),
            (torch.zeros(1, colours, *shape),),
            graph,  # type: ignore[arg-type]
            input_names=["pixels"],
            output_names=["maps"],
            dynamic_axes={"pixels": axes},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()

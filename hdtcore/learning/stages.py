"""What all training has: seeded nets, and stages that are scaled, reported and resumed."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from hdtcore.arrays import Floats
from hdtcore.learning.chance import Rng
from hdtcore.learning.descent import Schedule, descend, flatten_state, restore_state
from hdtcore.learning.progress import Progress, short_stage
from hdtcore.models.archive import Archive

_FINE_TUNING_STEPS, _FINE_TUNING_RATE = 0.15, 0.15

Net = TypeVar("Net", bound=nn.Module)


@dataclass(slots=True, kw_only=True)
class Training:
    """One run.

    Attributes:
        work: An existing folder for checkpoints. Those already there are carried on from.
        progress: Told of each step.
        start: A model to fine-tune, or None to start from random filters.
        effort: Scales the steps of every stage.
        seed: Of every random choice.
    """

    work: Path
    progress: Progress
    start: Archive | None = None
    effort: float = 1.0
    seed: int = 0
    _nets: dict[str, nn.Module] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        torch.set_flush_denormal(True)  # gradients of sure outputs underflow, which is very slow

    def net(self, name: str, make: Callable[[], Net]) -> Net:
        """Return a new net, with the starting model's weights if there is one."""
        torch.manual_seed(self.seed)
        self._nets[name] = net = make()
        if self.start is not None:
            restore_state(net, self.start.array(f"{name}_state", flatten_state(net).shape))
        net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return net

    def states(self) -> dict[str, Floats]:
        """Return the arrays that a model file needs to be fine-tuned later."""
        return {f"{name}_state": flatten_state(net) for name, net in self._nets.items()}

    def first_stage(
        self, schedule: Schedule, net: nn.Module, loss: Callable[[Rng], Tensor]
    ) -> None:
        """Run a stage that fine-tuning skips."""
        if self.start is None:
            self.stage(schedule, net, loss)

    def stage(self, schedule: Schedule, net: nn.Module, loss: Callable[[Rng], Tensor]) -> None:
        """Train a net: for less time and at a lower rate, when fine-tuning."""
        steps, rate = schedule.steps, schedule.first_rate
        if self.start is not None:
            steps = int(steps * _FINE_TUNING_STEPS)
            # A long run has the time to settle again after larger steps.
            rate *= min(1.0, _FINE_TUNING_RATE * max(1.0, self.effort) ** 0.5)
        schedule = replace(schedule, steps=self._scaled(steps), first_rate=rate)
        descend(net, loss, schedule, folder=self.work, seed=self.seed, progress=self.progress)

    def step(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Report a short stage that has no checkpoints: a resumed run repeats it."""
        return short_stage(self.progress, name)

    def samples(self, count: int) -> int:
        """Scale a number of samples down for a trial run, and never up."""
        return max(30, min(count, self._scaled(10 * count)))

    def _scaled(self, steps: int) -> int:
        return max(1, round(steps * self.effort))

"""Training's progress, on standard error."""

import logging
import math
import time

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

log = logging.getLogger(__name__)

_LOG_SECONDS = 30


class Bars(Progress):
    """A bar for each stage on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[loss]}"),
            console=console,
            disable=not console.is_terminal,
        )
        self._stages: dict[str, TaskID] = {}
        self._logged_at = 0.0

    def show(self, stage: str, done: int, steps: int, loss: float) -> None:
        """Take a report; see `hdtcore.learning.progress`."""
        note = "" if math.isnan(loss) or not done else f"loss {loss:.3f}"
        new = stage not in self._stages
        if new:
            self._stages[stage] = self.add_task(stage, total=steps, completed=done, loss=note)
        self.update(self._stages[stage], completed=done, loss=note)
        due = new or (note and (done == steps or time.monotonic() - self._logged_at > _LOG_SECONDS))
        if self.disable and due:
            self._logged_at = time.monotonic()
            log.info(
                "%s",
                stage if math.isnan(loss) else f"{stage}: step {done} of {steps} {note}".strip(),
            )

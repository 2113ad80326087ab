"""How training tells of its progress."""

import contextlib
import math
from collections.abc import Callable, Iterator

Progress = Callable[[str, int, int, float], None]
"""Called with a stage's name, its steps done, its steps in all, and the recent loss or NaN."""


def silence(_stage: str, _done: int, _steps: int, _loss: float) -> None:
    """Tell nobody."""


@contextlib.contextmanager
def short_stage(progress: Progress, name: str) -> Iterator[None]:
    """Report a stage that is one step."""
    progress(name, 0, 1, math.nan)
    yield
    progress(name, 1, 1, math.nan)

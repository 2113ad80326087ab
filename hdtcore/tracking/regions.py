"""Regions are not followed: the last frame that was parsed stands until the next."""

import math
from collections.abc import Sequence

from hdtcore.results import Region, Vehicle
from hdtcore.tracking.contract import Tracker


class RegionKeeper(Tracker[Region]):
    """Keeps the classes' shares of the frame."""

    def __init__(self) -> None:
        self._shares: list[Region] = []

    @property
    def visible(self) -> list[Region]:
        """The last shares."""
        return self._shares

    def update(
        self, results: Sequence[Region], time: float, size: tuple[int, int]
    ) -> list[Vehicle]:
        """Keep the shares."""
        self._shares = list(results)
        return []

    def expire(self, time: float) -> list[Vehicle]:
        """Forget the shares when the stream ends."""
        self._shares = self._shares if time < math.inf else []
        return []

"""Regions are not followed: the last frame that was parsed stands until the next."""

from collections.abc import Sequence

from hdtcore.geometry import Corners
from hdtcore.results import Region, Vehicle


class RegionKeeper:
    """See `contract.Tracker`."""

    full_search_seconds = region_search_seconds = 0.0
    needs_pixels = False

    def __init__(self) -> None:
        self.visible: list[Region] = []

    def expected(self, time: float) -> tuple[Corners, ...]:
        """Return no places."""
        return ()

    def follows_all(self, time: float) -> bool:
        """Say yes."""
        return True

    def update(
        self, results: Sequence[Region], time: float, size: tuple[int, int]
    ) -> list[Vehicle]:
        """Keep the shares."""
        self.visible = list(results)
        return []

    def hold(self, time: float) -> None:
        """Do nothing, as the shares stand."""

    def expire(self, time: float) -> list[Vehicle]:
        """Forget the shares when the stream ends."""
        self.visible = self.visible if time < float("inf") else []
        return []

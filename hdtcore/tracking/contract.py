"""What a stream asks of the tracker for its kind of parser."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

from hdtcore.geometry import Box, Corners
from hdtcore.results import Vehicle

Result = TypeVar("Result")
Track = TypeVar("Track")


class Tracker(ABC, Generic[Result]):
    """The open tracks of one stream. Times are seconds on the stream's clock.

    The methods that are not abstract suit a tracker that follows nothing.
    """

    full_search_seconds = 0.0
    """How often to search the whole frame."""
    region_search_seconds = 0.0
    """How often to search what has changed, while every track is being followed."""

    @property
    def needs_pixels(self) -> bool:
        """Whether even an unchanged frame is worth parsing."""
        return False

    @property
    @abstractmethod
    def visible(self) -> list[Result]:
        """What the last frame showed, best first and with track numbers."""

    def pause(self, time: float) -> float:
        """Return how long the next look can wait."""
        return 0.0

    def expected(self, time: float, changes: Sequence[Box]) -> tuple[Corners, ...]:
        """Return where to look for what is tracked, in a frame with these changes."""
        return ()

    def follows_all(self, time: float) -> bool:
        """Say whether those places are likely to show everything that was seen lately."""
        return True

    @abstractmethod
    def update(
        self, results: Sequence[Result], time: float, size: tuple[int, int]
    ) -> list[Vehicle]:
        """Take what a frame of this width and height shows, and return its events."""

    def carry(self, time: float) -> None:
        """Note a frame within a pause, which nobody saw."""

    def hold(self, time: float) -> None:
        """Note that the picture has not changed, so what was visible still is."""

    @abstractmethod
    def expire(self, time: float) -> list[Vehicle]:
        """End the tracks gone too long, or at infinity all of them, and return the events."""


def pair_up(
    tracks: Iterable[Track], results: Sequence[Result], cost: Callable[[Track, Result], float]
) -> list[tuple[Track | None, Result]]:
    """Give each result a track of its own, cheapest pairs first, or None if all cost infinity."""
    spare, owners = dict(enumerate(tracks)), dict[int, Track]()
    pairs = [
        (cost(track, result), row, column)
        for row, track in spare.items()
        for column, result in enumerate(results)
    ]
    for _, row, column in sorted(pair for pair in pairs if pair[0] < math.inf):
        if row in spare and column not in owners:
            owners[column] = spare.pop(row)
    return [(owners.get(column), result) for column, result in enumerate(results)]

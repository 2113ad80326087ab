"""Travel time between two places, from the plates that pass both. It owns no clock."""

import bisect
import statistics
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from hdtcore.errors import ParameterError
from hdtcore.plates.alphabet import fold

FEWEST_SAMPLES = 3

_RECENT = 40
_SAME_PASSAGE_SECONDS = 20.0
_NEW_LEVEL = 3  # outliers in a row that agree with one another


@dataclass(frozen=True, slots=True)
class Travel:
    """A link's state.

    Attributes:
        median_seconds: Of the latest journeys, or None if too few are recent.
        p85_seconds: Likewise.
        samples: How many journeys those rest on, and so 0 while they are None.
        match_rate: The share of recent arrivals that were seen to depart, or None with no arrival.
    """

    median_seconds: float | None
    p85_seconds: float | None
    samples: int
    match_rate: float | None


class TravelTimes:
    """Pairs departures with arrivals, which may be reported late, twice or out of order.

    Args:
        min_seconds: No journey is quicker.
        max_seconds: Nor slower.
        window_seconds: Arrivals older than this no longer count.
    """

    def __init__(
        self, *, min_seconds: float = 1, max_seconds: float = 3600, window_seconds: float = 900
    ) -> None:
        if not (0 <= min_seconds < max_seconds and window_seconds > 0):
            raise ParameterError(
                f"expected 0 <= min_seconds < max_seconds and a window above 0, got {min_seconds}, "
                f"{max_seconds} and {window_seconds}"
            )
        self._least, self._most, self._window = min_seconds, max_seconds, window_seconds
        self._departures: dict[str, list[float]] = defaultdict(list)
        self._arrivals: dict[str, list[float]] = defaultdict(list)

    def depart(self, text: str, time: float) -> None:
        """Take a passage at the start. `text` may be a plate or its pseudonym."""
        _add(self._departures[fold(text)], time)

    def arrive(self, text: str, time: float) -> None:
        """Take a passage at the end."""
        _add(self._arrivals[fold(text)], time)

    def estimate(self, now: float) -> Travel:
        """Return the link's state, and forget the passages that can no longer matter."""
        # An old arrival is kept as long as its departure, or that would be free to pair again.
        for passages in (self._departures, self._arrivals):
            for text, times in list(passages.items()):
                del times[: bisect.bisect(times, now - self._window - self._most)]
                if not times:
                    del passages[text]
        journeys, arrivals = [], 0
        for text, times in self._arrivals.items():
            spare = list(self._departures.get(text, ()))
            for time in times:
                arrivals += (recent := time > now - self._window)
                index = bisect.bisect(spare, time - self._least)
                if index and time - spare[index - 1] <= self._most:
                    journeys += [(time, time - spare[index - 1])] * recent
                    del spare[:index]
        kept = _without_outliers([seconds for _, seconds in sorted(journeys)])
        rate = round(len(journeys) / arrivals, 3) if arrivals else None
        if not kept:
            return Travel(None, None, 0, rate)
        median, slow = np.percentile(kept, [50, 85]).round(2).tolist()
        return Travel(median, slow, len(kept), rate)


def _add(times: list[float], time: float) -> None:
    """Insert a passage, unless the next lane's camera has just reported it."""
    if all(abs(time - other) > _SAME_PASSAGE_SECONDS for other in times):
        bisect.insort(times, time)


def _without_outliers(journeys: list[float]) -> list[float]:
    """Return the latest journeys that fit the level of their time, given in order of arrival.

    One slow journey is a driver who stopped. Several in a row that agree are a jam, and the level
    starts again from them; so does a jam's end.
    """
    kept: list[float] = []
    odd: list[float] = []
    for seconds in journeys:
        if len(kept) >= FEWEST_SAMPLES and _fits(seconds, kept):
            kept, odd = [*kept[1 - _RECENT :], seconds], []
            continue
        odd = [*odd[1 - _NEW_LEVEL :], seconds]
        if len(odd) == _NEW_LEVEL and max(odd) < 1.5 * min(odd):
            kept, odd = odd, []
    return kept


def _fits(seconds: float, level: list[float]) -> bool:
    median = statistics.median(level)
    deviation = 1.48 * statistics.median(abs(other - median) for other in level)
    return abs(seconds - median) <= max(3.5 * deviation, 0.35 * median)

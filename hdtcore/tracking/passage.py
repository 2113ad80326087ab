"""One plate's way through a camera's zones and over its lines."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from hdtcore.results import Crossing
from hdtcore.tracking.zones import Layout, Line

MAX_CROSSINGS = 32
"""A vehicle's events list this many of its latest crossings at most."""

_MARGIN = 0.3  # plate widths from a line, within which jitter may put a plate on either side


class Step(NamedTuple):
    """A sighting: centre as x + iy and width in pixels, the frame's size, and the time."""

    centre: complex
    width: float
    size: tuple[int, int]
    time: float

    @property
    def point(self) -> tuple[float, float]:
        """The centre in units of the frame. That of a cut plate is brought inside."""
        x, y = unit_point(self.centre, self.size)
        return min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)


def unit_point(centre: complex, size: tuple[int, int]) -> tuple[float, float]:
    """Return a point given in pixels in units of a frame of this width and height."""
    return (centre.real + 0.5) / max(size[0], 1), (centre.imag + 0.5) / max(size[1], 1)


@dataclass(slots=True)
class _Side:
    """Which side of a line a plate counts as being on.

    Attributes:
        right: Whether it is the right-hand side.
        clear: Whether the plate has been well inside it, so that leaving it is not jitter.
        through_at: When the plate last passed the line, or None if that was beyond its ends.
    """

    right: bool
    clear: bool = False
    through_at: float | None = None


class Passage:
    """The zones that a plate has been in, and the lines that it has crossed."""

    def __init__(
        self, layout: Layout, zones: Iterable[str] = (), crossings: Iterable[Crossing] = ()
    ) -> None:
        self.zones = dict.fromkeys(zones)
        self.zones_now: tuple[str, ...] = ()
        self.crossings = deque(crossings, maxlen=MAX_CROSSINGS)
        self._layout = layout
        self._first: Step | None = None
        self._last: Step | None = None
        self._sides: dict[str, _Side] = {}

    @property
    def heading(self) -> str | None:
        """The way of the latest crossing, unless the plate is back before that line.

        It may have gone back unseen or round an end, or the line may have been drawn anew.
        """
        last = self.crossings[-1] if self.crossings else None
        for line in self._layout.lines:
            if last and last.line == line.name and (side := self._sides.get(line.name)):
                return last.direction if last.direction == _way_to(side, line) else None
        return None

    @property
    def clearance(self) -> float:
        """How many plate widths the last sighting is from the nearest line."""
        if (last := self._last) is None:
            return math.inf
        gaps = (abs(_against(line, last, last.size).imag) for line in self._layout.lines)
        return min(gaps, default=math.inf) / last.width

    def redraw(self, layout: Layout) -> None:
        """Go on among other zones and lines. A line that moves past the plate is not crossed."""
        kept = {line.name for line in layout.lines if line in self._layout.lines}
        self._sides = {name: side for name, side in self._sides.items() if name in kept}
        self._layout, self.zones_now = layout, ()

    def step(self, track: int, step: Step) -> list[Crossing]:
        """Take a sighting, and return the crossings since the last, in order."""
        self.zones_now = self._layout.zones_at(step.point)
        self.zones |= dict.fromkeys(self.zones_now)
        found = [each for line in self._layout.lines if (each := self._cross(track, line, step))]
        self._first, self._last = self._first or step, step
        return [each for each in sorted(found, key=lambda each: each.time) if self._record(each)]

    def hold(self, time: float) -> None:
        """Note that the plate is still where it was."""
        self._last = self._last and self._last._replace(time=time)

    def join(self, track: int, later: "Passage") -> list[Crossing]:
        """Go on as a later piece of the same track did, and return the crossings between them."""
        if later._first is None or later._last is None:
            return []
        follows = self._last is None or self._last.time <= later._first.time
        between = self.step(track, later._first) if follows else []
        for crossing in later.crossings:
            self._record(Crossing(track, crossing.line, crossing.direction, crossing.time))
        self.zones |= later.zones
        self.zones_now, self._last, self._sides = later.zones_now, later._last, later._sides
        return between

    def repeats(self, crossing: Crossing) -> bool:
        """Say whether the plate's last crossing of that line went the same way."""
        last = next((old for old in reversed(self.crossings) if old.line == crossing.line), None)
        return last is not None and last.direction == crossing.direction

    def _cross(self, track: int, line: Line, step: Step) -> Crossing | None:
        now = _against(line, step, step.size)
        last = self._last or step
        before = _against(line, last, step.size)
        side = self._sides.setdefault(line.name, _Side(right=before.imag > 0))
        if (before.imag > 0) != (now.imag > 0):
            share = before.imag / (before.imag - now.imag)
            through = 0 <= before.real + share * (now.real - before.real) <= 1
            side.through_at = last.time + share * (step.time - last.time) if through else None
        clear = abs(now.imag) > _MARGIN * step.width
        if (now.imag > 0) == side.right:
            side.clear |= clear
        elif side.clear or clear:
            side.right, side.clear = not side.right, clear
            if side.through_at is not None:
                return Crossing(track, line.name, _way_to(side, line), side.through_at)
        return None

    def _record(self, crossing: Crossing) -> bool:
        if new := not self.repeats(crossing):
            self.crossings.append(crossing)
        return new


def _way_to(side: _Side, line: Line) -> str:
    return line.forward if side.right else line.backward


def _against(line: Line, step: Step, size: tuple[int, int]) -> complex:
    """Return the share of the way along a line, plus i times the pixels to its right."""
    start, end, point = (
        complex(x * size[0], y * size[1]) for x, y in (line.start, line.end, step.point)
    )
    relative = (point - start) / (end - start)
    return complex(relative.real, relative.imag * abs(end - start))

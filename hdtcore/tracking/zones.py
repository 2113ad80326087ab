"""A camera's zones and lines, in units of its frame: (0, 0) is top left and (1, 1) bottom right."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.errors import ParameterError
from hdtcore.geometry import Point


@dataclass(frozen=True, slots=True)
class Zone:
    """A named polygon. Plates in it are reported, or with `exclude` ignored."""

    name: str
    polygon: Sequence[Point]
    exclude: bool = False

    def __post_init__(self) -> None:
        polygon = _checked(f"zone {self.name!r}", self.polygon)
        if len(polygon) < 3 or _hull_area(polygon) < 1e-7:
            raise ParameterError(
                f"zone {self.name!r}: expected 3 points or more that enclose an area, got {polygon}"
            )
        object.__setattr__(self, "polygon", polygon)

    def contains(self, point: Point) -> bool:
        """Say whether a point is inside the polygon or on its edge."""
        return cv2.pointPolygonTest(np.array(self.polygon, np.float32), point, False) >= 0


@dataclass(frozen=True, slots=True)
class Line:
    """A segment, and the names of the two ways across it.

    `forward` is from the left-hand side of start→end to its right-hand side, as seen on the screen:
    downwards through a line drawn from left to right.
    """

    name: str
    start: Point
    end: Point
    forward: str = "in"
    backward: str = "out"

    def __post_init__(self) -> None:
        what = f"line {self.name!r}"
        start, end = _checked(what, (self.start, self.end))
        if start == end:
            raise ParameterError(f"{what}: expected two different points, got {start} twice")
        if not self.forward or not self.backward or self.forward == self.backward:
            raise ParameterError(
                f"{what}: expected two different names for its directions, "
                f"got {self.forward!r} and {self.backward!r}"
            )
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "end", end)


@dataclass(frozen=True, slots=True)
class Layout:
    """All that is drawn on one camera's picture."""

    zones: Sequence[Zone] = ()
    lines: Sequence[Line] = ()

    def __post_init__(self) -> None:
        for field in ("zones", "lines"):
            items = tuple(getattr(self, field))
            names = [item.name for item in items]
            if not all(names) or len(set(names)) < len(names):
                raise ParameterError(f"expected {field} with a name each, all different: {names}")
            object.__setattr__(self, field, items)

    def admits(self, point: Point) -> bool:
        """Say whether a point is in no exclude zone, and in an include zone if there are any."""
        if any(zone.exclude and zone.contains(point) for zone in self.zones):
            return False
        return all(zone.exclude for zone in self.zones) or bool(self.zones_at(point))

    def zones_at(self, point: Point) -> tuple[str, ...]:
        """Return the names of the include zones that hold a point."""
        return tuple(zone.name for zone in self.zones if not zone.exclude and zone.contains(point))


def _hull_area(points: Sequence[Point]) -> float:
    return cv2.contourArea(cv2.convexHull(np.array(points, np.float32)))


def _checked(what: str, points: Sequence[Point]) -> tuple[Point, ...]:
    try:
        pairs = tuple((float(x), float(y)) for x, y in points)
    except (TypeError, ValueError):
        raise ParameterError(f"{what}: expected points as [x, y], got {points!r}") from None
    for x, y in pairs:
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise ParameterError(
                f"{what}: expected shares of the frame from 0 to 1, got [{x:g}, {y:g}]"
            )
    return pairs

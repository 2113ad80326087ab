"""A two-way road between two cameras, rendered, with the time at which each car passes each."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore import Layout, Line
from hdtcore.arrays import Image
from hdtcore.learning.chance import Rng, between
from hdtd.traffic import Car, make_car

WIDTH, HEIGHT, RATE = 640, 360, 10
ROUND_SECONDS, ROUND_CARS = 60, 50
"""The traffic repeats its pattern, with other cars and times. A journey takes about one round."""
TOWARDS, AWAY = "towards", "away"

# Metres: across the road from the camera's axis, and along it from the camera.
_LANES, _VERGE = {TOWARDS: -1.8, AWAY: 0.5}, 2.6
_NEAREST, _LINE, _FURTHEST = 14.0, 23.0, 50.0
_FOCAL_PIXELS, _CAMERA_HEIGHT, _HORIZON = 2300, 5.0, -290
_CAR_WIDTH, _PLATE_HEIGHT = 1.9, 0.74  # the latter as a share of the car's picture, from its top
_FAST, _SLOW = 100 / 3.6, 50 / 3.6
_LORRY_SECONDS = (20, 50)


def _row(distance: float) -> float:
    return _HORIZON + _FOCAL_PIXELS * _CAMERA_HEIGHT / distance


LAYOUT = Layout(
    lines=[Line("count", (0, _row(_LINE) / HEIGHT), (1, _row(_LINE) / HEIGHT), TOWARDS, AWAY)]
)


@dataclass(frozen=True, slots=True)
class Drive:
    """A way past a camera: the metres beyond the line at some times, and straight between them."""

    direction: str
    across: float
    times: tuple[float, ...]
    metres: tuple[float, ...]

    @property
    def crosses_at(self) -> float:
        """When it is on the line."""
        return float(np.interp(0, self.metres, self.times))

    def distance(self, time: float) -> float:
        """Return how far from the camera it is."""
        beyond = float(np.interp(time, self.times, self.metres))
        return _LINE + (beyond if self.direction == AWAY else -beyond)


class Site:
    """One camera's cars, each with its drive, and one that is parked throughout."""

    def __init__(self, rng: Rng, passes: list[tuple[Car, Drive]]) -> None:
        self.passes, self.parked = passes, make_car(rng, 0, 0)
        self._road = cv2.resize(rng.integers(75, 105, (30, 50), np.uint8), (WIDTH, HEIGHT))
        self._noise = rng.integers(0, 9, (7, HEIGHT, WIDTH), np.uint8)

    def frames(self) -> Iterator[tuple[float, Image]]:
        """Yield each time and grey frame."""
        seconds = max(drive.times[-1] for _, drive in self.passes)
        for index in range(int(seconds * RATE)):
            time, frame = index / RATE, self._road.copy()
            cars = [(_LINE + 1.5, _VERGE, self.parked)] + [
                (drive.distance(time), drive.across, car)
                for car, drive in self.passes
                if drive.times[0] < time < drive.times[-1]
            ]
            for distance, across, car in sorted(cars, key=lambda each: -each[0]):
                if _NEAREST < distance < _FURTHEST:
                    _draw(frame, car, across, distance)
            if _LORRY_SECONDS[0] < time % (3 * ROUND_SECONDS) < _LORRY_SECONDS[1]:
                frame[40:260, 490:] = 150
            clock = f"08:{int(time) // 60:02}:{int(time) % 60:02}"
            cv2.putText(frame, clock, (8, 22), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2, cv2.LINE_AA)
            yield time, cv2.add(frame, self._noise[index % len(self._noise)])


def two_sites(rounds: int, seed: int) -> tuple[Site, Site]:
    """Return two sites that the same cars pass. Those coming towards a camera go first to second.

    The last round's cars make the journey before the recording starts, in effect: they are seen at
    both sites, but in the wrong order, so nothing matches them.
    """
    rng = np.random.default_rng(seed)
    drives = [
        [drive for index in range(rounds) for drive in _round(rng, index * ROUND_SECONDS)]
        for _ in range(2)
    ]
    cars = [make_car(rng, 0, 0) for _ in drives[0]]
    second = [
        cars[(index + (ROUND_CARS if drive.direction == AWAY else -ROUND_CARS)) % len(cars)]
        for index, drive in enumerate(drives[1])
    ]
    return (
        Site(rng, list(zip(cars, drives[0], strict=True))),
        Site(rng, list(zip(second, drives[1], strict=True))),
    )


def _round(rng: Rng, start: float) -> Iterator[Drive]:
    """Yield ROUND_CARS drives: free flow, then overtaking, then a queue beside free flow."""
    start += between(rng, 3, 6)

    def steady(direction: str, lane: str, time: float, speed: float) -> Drive:
        across, seconds = _LANES[lane] + between(rng, -0.15, 0.15), 30 / speed
        return Drive(direction, across, (start + time - seconds, start + time + seconds), (-30, 30))

    for index, direction in itertools.product(range(13), _LANES):
        yield steady(direction, direction, 1.3 * index + between(rng, 0, 0.4), _FAST)
    for index, (direction, other) in enumerate([(TOWARDS, AWAY), (AWAY, TOWARDS)] * 2):
        yield steady(direction, direction, 19.5 + 3.5 * index, _SLOW)
        yield steady(direction, other, 19.5 + 3.5 * index + between(rng, -0.2, 0.2), _FAST)
    for index in range(11):
        yield steady(AWAY, AWAY, 34 + 1.6 * index + between(rng, 0, 0.4), _FAST)
    for index in range(5):
        # Each stops behind the car before it, then close to the line on either side, and goes.
        behind, front = between(rng, -7.5, -6.5), between(rng, -0.6, 0.6)
        times = start + 34 + 3.2 * index + np.array([-1, 1.2, 3.2, 4.4, 6.2, 8])
        metres = (-28, behind, behind, front, front, 12)
        yield Drive(TOWARDS, _LANES[TOWARDS], tuple(times.tolist()), metres)


def _draw(frame: Image, car: Car, across: float, distance: float) -> None:
    scale = _FOCAL_PIXELS / distance
    width = round(_CAR_WIDTH * scale)
    height = round(width * car.picture.shape[0] / car.picture.shape[1])
    picture, cover = (
        cv2.resize(layer, (width, height), interpolation=cv2.INTER_AREA)
        for layer in (car.picture, car.cover)
    )
    left, top = WIDTH / 2 + across * scale - width / 2, _row(distance) - _PLATE_HEIGHT * height
    shift = np.array([[1, 0, left], [0, 1, top]])
    picture, cover = (cv2.warpAffine(layer, shift, (WIDTH, HEIGHT)) for layer in (picture, cover))
    np.copyto(frame, picture, where=cover > 200)

"""Rendered traffic with known plates, for the demo and the tests."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.geometry import box_corners, homography, side_lengths
from hdtcore.learning.camera import paste
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.plates.rendering import texts
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.rendering.typefaces import make_typefaces

WIDTH, HEIGHT, RATE = 960, 540, 15
_HORIZON = 40
_HEADWAY_SECONDS, _PASSAGE_SECONDS = 2.0, 3.0
_CAR = (440, 350)
_CAR_CORNERS = box_corners((0, 0, *_CAR))
_PLATE_WIDTHS = {"long": 136, "medium": 112, "short": 96}


@dataclass(frozen=True, slots=True)
class Car:
    """The front of a car, with its plate and its outline, and when it comes in which lane."""

    text: str
    picture: Image
    cover: Image
    lane: int
    arrives: float


class Traffic:
    """Cars that drive towards a camera over a two-lane road, which starts and ends empty.

    Traffic with the same seed has the same cars. With a `delay` they come that much later, as at a
    camera further on; `longest_delay` leaves time for that at the end.

    Attributes:
        texts: Their plates, in order of arrival.
    """

    def __init__(
        self, seconds: float, seed: int, *, delay: float = 0, longest_delay: float = 0
    ) -> None:
        rng = np.random.default_rng(seed)
        self._seconds, self._road = seconds, _road(rng)
        arrivals = (
            np.arange(0.2, seconds - _PASSAGE_SECONDS - longest_delay, _HEADWAY_SECONDS) + delay
        ).tolist()
        self._cars = [
            make_car(rng, 2 * (index % 2) - 1, time) for index, time in enumerate(arrivals)
        ]
        self.texts = [car.text for car in self._cars]

    def frames(self) -> Iterator[Image]:
        """Yield the grey frames, RATE to a second."""
        for index in range(round(self._seconds * RATE)):
            frame, time = self._road.copy(), index / RATE
            for car in reversed(self._cars):
                if 0 <= time - car.arrives < _PASSAGE_SECONDS:
                    _drive(frame, car, (time - car.arrives) / _PASSAGE_SECONDS)
            clock = f"CAM 01   08:{int(time) // 60:02}:{int(time) % 60:02}"
            cv2.putText(frame, clock, (16, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 2, cv2.LINE_AA)
            yield frame


def write_clip(
    path: Path, frames: Iterable[Image], *, rate: int = RATE, rotation: int = 0, **x264: object
) -> None:
    """Write grey or BGR frames as H.264, to be shown turned `rotation` degrees anticlockwise.

    Other keywords are the encoder's options. Without a bit rate `b`, it keeps to one quality.
    """
    options = {"preset": "ultrafast", **({} if "b" in x264 else {"crf": 22}), **x264}
    with av.open(path, "w") as container:
        stream = container.add_stream(
            "libx264", rate, options={name: str(value) for name, value in options.items()}
        )
        if rotation:
            stream.set_display_rotation(rotation)
        for index, frame in enumerate(frames):
            if index == 0:
                stream.codec_context.height, stream.codec_context.width = frame.shape[:2]
            picture = av.VideoFrame.from_ndarray(frame, "gray" if frame.ndim == 2 else "bgr24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def _road(rng: Rng) -> Image:
    def ground(*points: tuple[float, float]) -> Floats:
        """Project places given as (lanes right of the middle, nearness from 0 to 1)."""
        return np.array(
            [
                (WIDTH / 2 + 380 * x * near, _HORIZON + (HEIGHT - _HORIZON) * near)
                for x, near in points
            ]
        )

    scene = cv2.resize(rng.integers(70, 120, (40, 70), np.uint8), (WIDTH, HEIGHT))
    scene[:_HORIZON] = 165
    marks = [
        (-1.15, 1.15, 0.0, 1.0, 88),
        (-1.08, -1.05, 0.0, 1.0, 215),
        (1.05, 1.08, 0.0, 1.0, 215),
    ]
    marks += [(-0.015, 0.015, 1 / (far + 0.4), 1 / far, 215) for far in range(1, 12)]
    for left, right, far, near, shade in marks:
        outline = ground((left, far), (right, far), (right, near), (left, near))
        cv2.fillConvexPoly(scene, outline.astype(np.int32), shade, cv2.LINE_AA)
    return cv2.add(scene, rng.integers(0, 6, scene.shape, np.uint8))


def make_car(rng: Rng, lane: int, arrives: float) -> Car:
    """Draw a car with a random plate."""
    picture, paint = np.zeros(_CAR[::-1], np.uint8), int(between(rng, 60, 225))

    def panel(shade: float, *right_half: tuple[int, int]) -> None:
        """Fill a shape that is symmetrical about the car's middle."""
        outline = [(220 + x, y) for x, y in right_half] + [
            (220 - x, y) for x, y in right_half[::-1]
        ]
        cv2.fillPoly(picture, [np.array(outline, np.int32)], shade)

    panel(14, (200, 280), (200, 340), (150, 345), (145, 318))
    panel(paint, (118, 6), (142, 20), (180, 120), (208, 160), (212, 280), (196, 308))
    panel(35, (126, 26), (162, 118))
    panel(paint * 0.85, (165, 132), (190, 172))
    panel(245, (196, 180), (192, 214))
    panel(paint, (116, 178), (106, 216))
    panel(25, (98, 182), (88, 226))
    panel(40, (150, 282), (136, 300))
    for y in range(190, 224, 9):
        cv2.line(picture, (136, y), (304, y), 110, 2)
    cover = cv2.compare(picture, np.zeros_like(picture), cv2.CMP_GT)

    design = pick(rng, ["long", "long", "medium", "short"])
    pattern = pick(rng, ["LL-DDD-LL", "DLD DDDD"] if design == "long" else ["LLL-DDDD"])
    text = texts.fill(rng, pattern).translate(str.maketrans("IOQ", "KPR"))
    plate = render_plate(
        rng, make_typefaces(rng, stroked=1), design=design, text=text, standard=True
    )
    width, height = side_lengths(plate.corners)
    size = (_PLATE_WIDTHS[design], _PLATE_WIDTHS[design] * height / width)
    paste(
        picture,
        plate.image,
        plate.corners,
        box_corners((220 - size[0] / 2, 258 - size[1] / 2, *size)),
    )
    return Car(plate.text, cv2.GaussianBlur(picture, (0, 0), 0.6), cover, lane, arrives)


def _drive(frame: Image, car: Car, progress: float) -> None:
    near = 0.12 + 1.75 * progress
    width, height = _CAR[0] * near, _CAR[1] * near
    x = WIDTH / 2 + car.lane * 200 * near - width / 2
    y = _HORIZON + (HEIGHT - _HORIZON) * near - height
    left, top = max(0, int(x)), max(0, int(y))
    region = frame[top : int(y + height) + 1, left : int(x + width) + 1]
    if region.size:
        matrix = homography(_CAR_CORNERS, box_corners((x - left, y - top, width, height)))[:2]
        picture, cover = (
            cv2.warpAffine(layer, matrix, region.shape[::-1]) for layer in (car.picture, car.cover)
        )
        np.copyto(region, picture, where=cover > 200)

"""Watching a camera for a few seconds, and saying what would make it read better."""

import contextlib
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from hdtcore import Plate
from hdtcore.arrays import Image
from hdtcore.geometry import side_lengths
from hdtd.decoding import read_frames
from hdtd.sources import Source, SourceError

_KEYFRAME_PATIENCE_SECONDS = 60.0
_LOOK_SECONDS = 0.3
_LEAST_PLATE_WIDTH, _GOOD_PLATE_WIDTH = 60, 100
_LEAST_RATE, _MOST_RATE = 9.5, 35
_LONGEST_KEYFRAME_GAP = 4.05
_MOST_PIXELS = 2688 * 1520

FindPlates = Callable[[Image], list[Plate]]


@dataclass(slots=True)
class Survey:
    """What a source showed.

    Attributes:
        keyframes: Their times, in seconds from the first frame.
        damaged: How many frames were left out for damage.
        plate_widths: Of each plate in each frame looked at, or None if none was looked for.
    """

    live: bool
    size: tuple[int, int] = (0, 0)
    frames: int = 0
    seconds: float = 0.0
    damaged: int = 0
    keyframes: list[float] = field(default_factory=list)
    plate_widths: list[float] | None = None

    @property
    def rate(self) -> float | None:
        """Frames a second, if there was more than one."""
        return (self.frames + self.damaged - 1) / self.seconds if self.seconds else None

    @property
    def keyframe_gap(self) -> float:
        """The longest time without a keyframe. With only one, the true gap is longer."""
        return max(b - a for a, b in itertools.pairwise([0, *self.keyframes, self.seconds]))

    def summary(self) -> str:
        """Return the figures as one line."""
        parts = ["{}x{}".format(*self.size)]
        if self.rate:
            parts[0] += f" at {self.rate:.3g} frames/s"
            gap = f"{'over ' * (len(self.keyframes) < 2)}{self.keyframe_gap:.2g} s apart"
            parts.append(
                "only keyframes" if len(self.keyframes) == self.frames else f"keyframes {gap}"
            )
        if widths := self.plate_widths:
            least, most = round(min(widths)), round(max(widths))
            parts.append(f"plates {f'{least} to ' * (least < most)}{most} pixels wide")
        elif widths is not None:
            parts.append("no plate seen")
        return ", ".join(parts)

    def advice(self) -> list[str]:
        """Return what to change at the camera, the most harmful fault first."""
        lines, widths, rate = [], self.plate_widths, self.rate
        if self.damaged:
            lines.append(
                f"{self.damaged} frames were lost to damage: check the link, or lower the bit rate"
            )
        if widths == []:
            lines.append(
                "check again with a vehicle in view, or with more --seconds: plates should be "
                f"{_GOOD_PLATE_WIDTH} pixels wide, and are not read under {_LEAST_PLATE_WIDTH}"
            )
        elif widths and round(max(widths)) < _GOOD_PLATE_WIDTH:
            lines.append(
                f"plates read best from {_GOOD_PLATE_WIDTH} pixels wide: zoom in by "
                f"{_GOOD_PLATE_WIDTH / max(widths):.1f} times, or use the camera's main stream"
            )
        if not (self.live and rate):
            return lines
        if widths is not None and rate < _LEAST_RATE:
            lines.append("a moving vehicle gets few reads at this rate: set 10 to 25 frames/s")
        if rate > _MOST_RATE or self.size[0] * self.size[1] > _MOST_PIXELS:
            lines.append("this is costly to decode: 1920x1080 at 25 frames/s is usually enough")
        if self.keyframe_gap > _LONGEST_KEYFRAME_GAP:
            lines.append(
                "nothing is seen between a reconnection or damage and the next keyframe: set the "
                f"keyframe (I-frame) interval to {round(2 * rate)} frames, and turn off H.264+ or "
                "any such smart codec"
            )
        return lines


def survey(source: Source, seconds: float, find_plates: FindPlates | None) -> Survey:
    """Watch so many seconds from a source's first keyframe.

    Raises:
        SourceError: It gives no frames, or stops giving them.
    """
    seen = Survey(source.live, plate_widths=[] if find_plates else None)
    decoded_at, look_at = time.monotonic(), 0.0

    def hear(left_out: bool) -> None:
        seen.damaged += left_out and seen.frames > 0
        if left_out and time.monotonic() - decoded_at > _KEYFRAME_PATIENCE_SECONDS:
            raise SourceError(
                f"it sends, but no undamaged keyframe came in {_KEYFRAME_PATIENCE_SECONDS:g} s; "
                "shorten the camera's keyframe (I-frame) interval"
            )

    with contextlib.closing(read_frames(source, hear)) as frames:
        for frame in frames:
            decoded_at = time.monotonic()
            seen.size, seen.frames, seen.seconds = frame.size, frame.index + 1, frame.pts
            if frame.original.key_frame:
                seen.keyframes.append(frame.pts)
            if find_plates and seen.plate_widths is not None and frame.pts >= look_at:
                look_at = frame.pts + _LOOK_SECONDS
                seen.plate_widths += [
                    side_lengths(np.array(plate.corners))[0] for plate in find_plates(frame.grey)
                ]
            if frame.pts >= seconds:
                break
    return seen

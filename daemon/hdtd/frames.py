"""A decoded frame, whose pixels are converted only when someone asks for them."""

from dataclasses import dataclass
from functools import cached_property

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from hdtcore.arrays import Image

_LUMA_FIRST = frozenset(
    {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12"}
)
_TURNS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


@dataclass(frozen=True)
class Frame:
    """A decoded frame. `pts` is seconds since the first one, and never goes back."""

    index: int
    pts: float
    original: av.VideoFrame
    mirrored: bool = False
    spared: bool = False
    """Whether it was left undecoded, so that its picture is an earlier frame's."""

    @property
    def size(self) -> tuple[int, int]:
        """The upright width and height."""
        sides = self.original.width, self.original.height
        return sides[::-1] if round(self.original.rotation / 90) % 2 else sides

    @cached_property
    def luma(self) -> Image:
        """Upright brightness as the decoder left it: in the stream's range, with gaps between rows.

        It is the decoder's own memory, unless the frame is turned, mirrored or not 8-bit YUV, and
        must not be written to.
        """
        picture = self.original
        if picture.format.name not in _LUMA_FIRST:
            return self._upright(picture.to_ndarray(format="gray"))
        plane = picture.planes[0]
        rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
        return self._upright(rows[:, : plane.width])

    @cached_property
    def grey(self) -> Image:
        """Upright, contiguous grey from 0 to 255."""
        name = self.original.format.name
        if name not in _LUMA_FIRST or "j" in name or self.original.color_range == ColorRange.JPEG:
            return np.ascontiguousarray(self.luma)
        gain = 255 / 219  # video range is 16 to 235
        return cv2.addWeighted(self.luma, gain, self.luma, 0, -16 * gain)

    def colour(self) -> Image:
        """Return the frame as upright BGR."""
        return np.ascontiguousarray(self._upright(self.original.to_ndarray(format="bgr24")))

    def _upright(self, pixels: Image) -> Image:
        if quarter_turns := round(self.original.rotation / 90) % 4:
            pixels = cv2.rotate(pixels, _TURNS[quarter_turns])
        return cv2.flip(pixels, 1) if self.mirrored else pixels

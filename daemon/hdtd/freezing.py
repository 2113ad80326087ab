"""Noticing a camera that still streams, but only repeats one picture."""

import zlib

from hdtcore.arrays import Image

_SAMPLED_ROWS = 16
_REMEMBERED = 1024


class FreezeClock:
    """Times how long it is since a picture was new.

    A live sensor's noise makes at least every keyframe new, however still the scene. A frozen one
    need not give identical frames: an encoder draws the picture roughly in each keyframe and then
    refines it. So a picture is new unless it was seen since anything last moved.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._new_at = 0.0

    def seconds(self, luma: Image, now: float, *, moved: bool) -> float:
        """Take a frame, and return how long the picture has been the same."""
        if moved or len(self._seen) >= _REMEMBERED:
            self._seen.clear()
        if moved:
            return 0.0
        stride = max(1, len(luma) // _SAMPLED_ROWS)
        fingerprint = zlib.crc32(luma[stride // 2 :: stride].tobytes())
        if fingerprint not in self._seen:
            self._seen.add(fingerprint)
            self._new_at = now
        return now - self._new_at

"""Noticing a camera that still streams, but only repeats one picture."""

import zlib

from hdtd.frames import Frame

_SAMPLED_ROWS = 16
_REMEMBERED = 4096


class FreezeClock:
    """Times how long it is since a picture was new.

    A live sensor's noise makes at least every keyframe new, however still the scene. A frozen one
    need not give identical frames: an encoder draws the picture roughly in a keyframe, in one of a
    few qualities, and then refines it. So a picture is not new if it has been seen since anything
    last moved, or if the keyframe before it had been.
    """

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._new_at = 0.0
        self._refining_a_repeat = False

    def seconds(self, frame: Frame, now: float, *, moved: bool) -> float:
        """Take a frame, and return how long the picture has been the same."""
        if moved or len(self._seen) >= _REMEMBERED:
            self._seen.clear()
            self._refining_a_repeat = False
        if moved:
            return 0.0
        is_keyframe = frame.original.key_frame
        if is_keyframe or not self._refining_a_repeat:
            stride = max(1, len(frame.luma) // _SAMPLED_ROWS)
            fingerprint = zlib.crc32(frame.luma[stride // 2 :: stride].tobytes())
            if is_new := fingerprint not in self._seen:
                self._seen.add(fingerprint)
                self._new_at = now
            self._refining_a_repeat = is_keyframe and not is_new
        return now - self._new_at

"""Leaving undecoded the pictures that nobody would look at and no other picture needs."""

import itertools
from collections.abc import Callable

import av

_LONGEST_RUN_SECONDS = 0.15  # not much longer than a still scene goes unseen anyway


class Sparer:
    """Lets an H.264 decoder pass over its unreferenced B-frames, and says which they were.

    In an ordinary stream with B-frames that is nearly half of the frames, and a third of the time.

    Args:
        stream: The one being decoded.
        is_idle: Says whether the next few pictures may be left out.
    """

    def __init__(self, stream: av.VideoStream, is_idle: Callable[[], bool]) -> None:
        self._codec, self._is_idle = stream.codec_context, is_idle
        self._unit = stream.time_base or 0
        self._suits = self._codec.name == "h264" and stream.container.format.name != "avi"
        self._offered: list[int] = []

    def offer(self, packet: "av.Packet[av.VideoStream]") -> None:
        """Take a packet before the decoder does."""
        sparing = self._suits and self._codec.has_b_frames and self._is_idle()
        if sparing and packet.pts is not None:
            self._offered.append(packet.pts)
            self._codec.skip_frame = "NONREF"
        else:
            self._codec.skip_frame = "DEFAULT"

    def forget(self) -> None:
        """Note that the packets on offer were lost to damage, and not spared."""
        self._offered.clear()

    def spared_between(self, last: av.VideoFrame, picture: av.VideoFrame) -> list[float]:
        """Return the timestamps, in seconds, of those left out between two pictures in a row."""
        if last.pts is None or picture.pts is None or picture.pts < last.pts:
            self.forget()  # the clock was set back, so they cannot be placed
            return []
        spared = sorted(pts for pts in self._offered if last.pts < pts < picture.pts)
        self._offered = [pts for pts in self._offered if pts > picture.pts]
        # The shortest step is the frame rate's; the others may hold a loss or a jump of the clock.
        step = min(b - a for a, b in itertools.pairwise([last.pts, *spared, picture.pts]))
        # A long run could hide a vehicle, and a field's packet is not a frame's.
        if len(spared) * step * self._unit > _LONGEST_RUN_SECONDS or picture.interlaced_frame:
            self._suits = False
        return [float(pts * self._unit) for pts in spared]

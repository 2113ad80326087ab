"""A capture process: decodes one source, and sends the hub the frames that changed."""

import contextlib
import math
import signal
import time

import zmq

from hdtcore.tracking.changes import ChangeGate
from hdtd import wire
from hdtd.child import join_hub
from hdtd.decoding import Frame, read_frames
from hdtd.pictures import small_jpeg
from hdtd.sources import SourceError

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 10.0
_STABLE_SECONDS = 5.0
_KEEP_ALIVE_SECONDS = 2.0
_PREVIEW_SECONDS, _PREVIEW_SIDE = 0.09, 800
_CLOCK_DRIFT = 1e-3


class Capture:
    """Plays a file or follows a live source."""

    def __init__(self, hub: zmq.Socket[bytes], orders: wire.CaptureOrders) -> None:
        self._hub, self._orders = hub, orders
        self._gate, self._wishes = ChangeGate(), wire.Insist(pixels=False, previews=False)
        self._previewed_at = -math.inf
        self._spoke_at = time.monotonic()

    def play_file(self) -> None:
        """Send a file at its own pace, once or for ever."""
        try:
            self._play_once(self._orders.first_frame)
            while self._orders.loop:
                self._play_once(0)
        except SourceError as error:
            self._report("ended", str(error))
        else:
            self._report("ended")

    def follow_live(self) -> None:
        """Send a live source's frames, and reconnect for ever."""
        pause = _FIRST_RETRY_SECONDS
        while True:
            self._report("connecting")
            began, anchor, reason = time.monotonic(), math.inf, "the stream closed"
            try:
                for frame in read_frames(self._orders.source):
                    # The least delayed frame ties pts to our clock, so a backlog shows as lag.
                    # The tie gives way slowly, or a slow camera clock would look like one too.
                    drifted = frame.pts * (1 + _CLOCK_DRIFT)
                    anchor = min(anchor, time.monotonic() - drifted)
                    self._send(frame, anchor + drifted, first=frame.index == 0)
                    if time.monotonic() - began > _STABLE_SECONDS:
                        pause = _FIRST_RETRY_SECONDS
            except SourceError as error:
                reason = str(error)
            self._report("lost", reason)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _play_once(self, first_frame: int) -> None:
        anchor = pts = step = 0.0
        for frame in read_frames(self._orders.source):
            pts, step = frame.pts, frame.pts - pts
            if frame.index < first_frame:
                self._keep_alive()
                continue
            if frame.index == first_frame:
                anchor = time.monotonic() - pts
            while (wait := anchor + pts - time.monotonic()) > 0:
                time.sleep(min(wait, _KEEP_ALIVE_SECONDS))
                self._keep_alive()
            self._send(frame, anchor + pts, first=frame.index == first_frame)
        if self._orders.loop:
            time.sleep(min(step or 1.0, 1.0))  # the last frame has its time too

    def _keep_alive(self) -> None:
        """Tell the hub that skipping frames, or a long gap in a recording, is no hang."""
        if time.monotonic() - self._spoke_at >= _KEEP_ALIVE_SECONDS:
            self._report("live")

    def _send(self, frame: Frame, due: float, *, first: bool) -> None:
        if first:
            self._gate = ChangeGate()
            self._report("live")
        with contextlib.suppress(zmq.Again):
            while True:
                request = wire.decode(self._hub.recv(zmq.NOBLOCK))
                assert isinstance(request, wire.Insist)
                self._wishes = request
        start = self._orders.start_time
        captured_at = time.time() - (time.monotonic() - due) if start is None else start + frame.pts
        height, width = frame.grey.shape
        stamp = wire.Stamp(frame.index, frame.pts, captured_at, width, height)
        self._spoke_at = time.monotonic()
        changes = self._gate.check(frame.grey, frame.pts, insist=self._wishes.pixels)
        preview = None
        if self._wishes.previews and self._spoke_at - self._previewed_at >= _PREVIEW_SECONDS:
            preview, self._previewed_at = small_jpeg(frame.colour(), _PREVIEW_SIDE), self._spoke_at
        if changes is None:
            self._hub.send(wire.encode(wire.Captured(stamp, due, None, preview)))
        else:
            header = wire.encode(wire.Captured(stamp, due, tuple(changes), preview))
            pixels = frame.colour() if self._orders.colour else frame.grey
            self._hub.send_multipart([header, pixels.data], copy=False)

    def _report(self, state: wire.State, reason: str | None = None) -> None:
        self._spoke_at = time.monotonic()
        self._hub.send(wire.encode(wire.SourceState(state, reason)))


def main() -> None:
    """Run until the hub ends this process."""
    hub, orders = join_hub()
    assert isinstance(orders, wire.CaptureOrders)
    capture = Capture(hub, orders)
    if orders.source.live:
        capture.follow_live()
    capture.play_file()
    signal.pause()  # leaving now could lose the last messages


if __name__ == "__main__":
    main()

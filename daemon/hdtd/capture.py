"""A capture process: decodes one source, and sends the hub the frames that changed."""

import math
import signal
import time

from hdtcore.tracking.changes import ChangeGate
from hdtd.capture_wire import Captured, CaptureOrders, Refusal, SourceState, Stamp, State
from hdtd.child import join_hub
from hdtd.decoding import TIMEOUT_SECONDS, read_frames
from hdtd.frames import Frame
from hdtd.freezing import FreezeClock
from hdtd.pictures import small_jpeg
from hdtd.sources import RefusedError, SourceError
from hdtd.uplink import Uplink

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 10.0
# Cameras lock an account after a few wrong passwords, often for half an hour.
_FIRST_REFUSAL_SECONDS, _LONGEST_REFUSAL_SECONDS = 300.0, 2400.0
_STABLE_SECONDS = 5.0
_STUCK_SECONDS = 2.5 * TIMEOUT_SECONDS  # connecting and probing may each take a timeout
_PERMISSION_SECONDS = 300.0  # opening a webcam blocks while the system asks its user
_PREVIEW_SECONDS, _PREVIEW_SIDE = 0.09, 800
_CLOCK_DRIFT = 1e-3


class Capture:
    """Plays a file or follows a live source."""

    def __init__(self, hub: Uplink, orders: CaptureOrders) -> None:
        self._hub, self._orders = hub, orders
        self._gate, self._freeze = ChangeGate(), FreezeClock()
        self._previewed_at = -math.inf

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
            if refusal := self._hub.refusal:
                self._report("lost", refusal.reason)
                self._sleep(refusal.until - time.monotonic())
            self._report("connecting")
            try:
                lasted, reason = self._follow_once()
            except RefusedError as error:
                self._note_refusal(error)
                continue
            self._hub.refusal = None
            if lasted > _STABLE_SECONDS:
                pause = _FIRST_RETRY_SECONDS
            self._report("lost", reason)
            self._sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _follow_once(self) -> tuple[float, str]:
        """Send one connection's frames; return how long they lasted, and why they stopped."""
        source, anchor, lasted = self._orders.source, math.inf, 0.0
        self._hub.vouch(_PERMISSION_SECONDS if source.kind == "webcam" else _STUCK_SECONDS)
        try:
            for frame in read_frames(source, self._progress):
                # The least delayed frame ties pts to our clock, so a backlog shows as lag.
                # The tie gives way slowly, or a slow camera clock would look like one too.
                drifted = frame.pts * (1 + _CLOCK_DRIFT)
                anchor, lasted = min(anchor, time.monotonic() - drifted), frame.pts
                self._hub.refusal = None
                self._send(frame, anchor + drifted, first=frame.index == 0)
        except RefusedError:
            raise
        except SourceError as error:
            return lasted, str(error)
        return lasted, "the stream closed"

    def _note_refusal(self, error: RefusedError) -> None:
        last = self._hub.refusal
        pause = min(2 * last.seconds, _LONGEST_REFUSAL_SECONDS) if last else _FIRST_REFUSAL_SECONDS
        reason = f"{error}; waiting {pause / 60:g} minutes, so as not to be locked out"
        self._hub.refusal = Refusal(reason, pause, time.monotonic() + pause)
        self._hub.pulse()  # the hub hands it to any process that replaces this one

    def _play_once(self, first_frame: int) -> None:
        anchor = pts = step = 0.0
        self._progress()
        for frame in read_frames(self._orders.source, self._progress):
            pts, step = frame.pts, frame.pts - pts
            if frame.index < first_frame:
                continue
            if frame.index == first_frame:
                anchor = time.monotonic() - pts
            self._sleep(anchor + pts - time.monotonic())
            self._send(frame, anchor + pts, first=frame.index == first_frame)
        if self._orders.loop:
            self._sleep(min(step or 1.0, 1.0))  # the last frame has its time too

    def _progress(self) -> None:
        self._hub.vouch(_STUCK_SECONDS)

    def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            self._hub.vouch(seconds + _STUCK_SECONDS)
            time.sleep(seconds)

    def _send(self, frame: Frame, due: float, *, first: bool) -> None:
        if first:
            self._gate = ChangeGate()
            self._report("live")
        now, start, wishes = time.monotonic(), self._orders.start_time, self._hub.wishes()
        captured_at = time.time() - (now - due) if start is None else start + frame.pts
        height, width = frame.luma.shape
        stamp = Stamp(frame.index, frame.pts, captured_at, width, height)
        changes = None
        if self._gate.is_due(frame.pts, wishes.pause):
            changes = self._gate.check(frame.luma, frame.pts, insist=wishes.pixels)
            moved = bool(changes) and not first
            self._hub.frozen_seconds = self._freeze.seconds(frame.luma, now, moved=moved)
        preview = None
        if wishes.previews and now - self._previewed_at >= _PREVIEW_SECONDS:
            preview, self._previewed_at = small_jpeg(frame.colour(), _PREVIEW_SIDE), now
        if changes is None:
            self._hub.send(Captured(stamp, due, None, preview))
        else:
            pixels = frame.colour() if self._orders.colour else frame.grey
            self._hub.send(Captured(stamp, due, tuple(changes), preview), pixels)

    def _report(self, state: State, reason: str | None = None) -> None:
        if state != "live":
            self._freeze, self._hub.frozen_seconds = FreezeClock(), 0.0
        self._hub.send(SourceState(state, reason))


def main() -> None:
    """Run until the hub ends this process."""
    socket, orders = join_hub()
    assert isinstance(orders, CaptureOrders)
    hub = Uplink(socket, orders.refusal)
    capture = Capture(hub, orders)
    if orders.source.live:
        capture.follow_live()
    capture.play_file()
    hub.vouch(math.inf)
    signal.pause()  # leaving now could lose the last messages


if __name__ == "__main__":
    main()

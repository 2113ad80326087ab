"""A capture process: decodes one source, and sends the hub the frames that changed."""

import contextlib
import math
import signal
import time
from dataclasses import dataclass

from hdtcore.tracking.changes import ChangeGate
from hdtd.capture_wire import (
    Captured,
    CaptureOrders,
    Refusal,
    SourceState,
    Stamp,
    State,
    Wishes,
    unpack,
)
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
_STUCK_SECONDS = 3.5 * TIMEOUT_SECONDS  # connecting, probing and reading may each take a timeout
_PERMISSION_SECONDS = 300.0  # opening a webcam blocks while the system asks its user
_LONGEST_KEYFRAME_GAP = 600.0  # far beyond what "smart" codecs leave
_LAG_SECONDS, _LAG_PATIENCE_SECONDS = 2.0, 20.0
_PREVIEW_SECONDS, _PREVIEW_SIDE = 0.09, 800
_STILL_SECONDS = 1.5
_CLOCK_DRIFT = 1e-3


@dataclass(slots=True)
class Connection:
    """One attempt at a live source, and how its frames keep time with this machine's clock."""

    decoded_at: float
    frames: int = 0
    lasted: float = 0.0
    wait_reported: bool = False
    _anchor: float = math.inf
    _prompt_at: float = 0.0

    def due(self, pts: float, now: float) -> float:
        """Take a frame that has just been decoded, and return when it was captured.

        Raises:
            SourceError: Frames stay late. A new connection mends a backlog and a slow clock alike.
        """
        self.frames, self.lasted = self.frames + 1, pts
        self.decoded_at, self.wait_reported = now, False
        # The least delayed frame ties pts to our clock, so a backlog shows as lag.
        # The tie gives way slowly, or every camera with a slow crystal would look like one too.
        drifted = pts * (1 + _CLOCK_DRIFT)
        self._anchor = min(self._anchor, now - drifted)
        due = self._anchor + drifted
        if now - due <= _LAG_SECONDS:
            self._prompt_at = now
        elif now - self._prompt_at > _LAG_PATIENCE_SECONDS:
            raise SourceError("its frames stay late, from a slow link, machine or camera's clock")
        return due


class Capture:
    """Plays a file or follows a live source."""

    def __init__(self, hub: Uplink, orders: CaptureOrders) -> None:
        self._hub, self._orders = hub, orders
        self._gate, self._freeze = ChangeGate(), FreezeClock()
        self._wishes = Wishes()
        self._previewed_at = self._stirred_at = -math.inf
        self._is_still = False
        self._state: State = "connecting"
        self._connection = Connection(time.monotonic())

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
            self._connection, reason = Connection(time.monotonic()), "the stream closed"
            try:
                self._follow_once()
            except RefusedError as error:
                self._note_refusal(error)
                continue
            except SourceError as error:
                reason = str(error)
            self._hub.refusal = None
            if self._connection.lasted > _STABLE_SECONDS:
                pause = _FIRST_RETRY_SECONDS
            self._report("lost", reason)
            self._sleep(pause)
            pause = min(2 * pause, _LONGEST_RETRY_SECONDS)

    def _follow_once(self) -> None:
        source = self._orders.source
        self._hub.vouch(_PERMISSION_SECONDS if source.kind == "webcam" else _STUCK_SECONDS)
        with contextlib.closing(read_frames(source, self._hear_packet, self._is_idle)) as frames:
            for frame in frames:
                self._hub.refusal = None
                due = self._connection.due(frame.pts, time.monotonic())
                self._send(frame, due, first=self._state != "live")

    def _hear_packet(self, left_out: bool) -> None:
        """Note that the source still sends, so that a long wait for a keyframe is no stall."""
        self._hub.vouch(_STUCK_SECONDS)
        if not left_out:
            return
        connection = self._connection
        self._hub.damaged += connection.frames > 0
        waited = time.monotonic() - connection.decoded_at
        if waited > _LONGEST_KEYFRAME_GAP:
            raise SourceError(f"no keyframe for {_LONGEST_KEYFRAME_GAP / 60:g} minutes")
        if waited > TIMEOUT_SECONDS and not connection.wait_reported:
            connection.wait_reported = True
            self._report("connecting", "waiting for an undamaged keyframe")

    def _note_refusal(self, error: RefusedError) -> None:
        last = self._hub.refusal
        pause = min(2 * last.seconds, _LONGEST_REFUSAL_SECONDS) if last else _FIRST_REFUSAL_SECONDS
        reason = f"{error}; waiting {pause / 60:g} minutes, so as not to be locked out"
        self._hub.refusal = Refusal(reason, pause, time.monotonic() + pause)
        self._hub.pulse()  # the hub hands it to any process that replaces this one

    def _play_once(self, first_frame: int) -> None:
        anchor = pts = step = 0.0
        self._hub.vouch(_STUCK_SECONDS)
        for frame in read_frames(self._orders.source, self._hear_packet, self._is_idle):
            pts, step = frame.pts, frame.pts - pts
            if frame.index < first_frame:
                continue
            if frame.index == first_frame:
                anchor = time.monotonic() - pts
            self._sleep(anchor + pts - time.monotonic())
            self._send(frame, anchor + pts, first=frame.index == first_frame)
        if self._orders.loop:
            self._sleep(min(step or 1.0, 1.0))  # the last frame has its time too

    def _sleep(self, seconds: float) -> None:
        if seconds > 0:
            self._hub.vouch(seconds + _STUCK_SECONDS)
            time.sleep(seconds)

    def _send(self, frame: Frame, due: float, *, first: bool) -> None:
        if first:
            self._gate = ChangeGate()
            self._report("live")
        self._is_still = not first and frame.pts - self._stirred_at > _STILL_SECONDS
        now, start = time.monotonic(), self._orders.start_time
        captured_at = time.time() - (now - due) if start is None else start + frame.pts
        stamp = Stamp(frame.index, frame.pts, captured_at, *frame.size)
        if self._may_doze(frame):
            self._hub.keep(Captured(stamp, due, None))
            return
        self._wishes = wishes = self._hub.wishes()
        changes, looking = None, self._gate.is_due(frame.pts, wishes.pause)
        if looking:
            changes = self._gate.check(frame.luma, frame.pts, insist=wishes.pixels)
        if changes or wishes.pixels:
            self._stirred_at, self._is_still = frame.pts, False
        if looking or frame.original.key_frame:
            moved = bool(changes) and not first
            self._hub.frozen_seconds = self._freeze.seconds(frame, now, moved=moved)
        preview = None
        if wishes.previews and now - self._previewed_at >= _PREVIEW_SECONDS:
            preview, self._previewed_at = small_jpeg(frame.colour(), _PREVIEW_SIDE), now
        if changes is None:
            self._hub.send(Captured(stamp, due, None, preview))
        else:
            pixels = frame.colour() if self._orders.colour else frame.grey
            self._hub.send(Captured(stamp, due, tuple(changes), preview), pixels)

    def _is_idle(self) -> bool:
        """Say whether the scene has been still for a while, and only some frames are looked at."""
        return self._is_still and self._wishes.pause > 0

    def _may_doze(self, frame: Frame) -> bool:
        """Say whether a frame's tick can wait for the next look.

        On a still scene, waking the hub costs more than all else but decoding.
        """
        wanted = frame.original.key_frame or self._gate.is_due(frame.pts, self._wishes.pause)
        return frame.spared or (self._is_idle() and not wanted)

    def _report(self, state: State, reason: str | None = None) -> None:
        self._state = state
        if state != "live":
            self._freeze, self._hub.frozen_seconds, self._is_still = FreezeClock(), 0.0, False
        self._hub.send(SourceState(state, reason))


def main() -> None:
    """Run until the hub ends this process."""
    socket, packed = join_hub()
    orders = unpack(packed)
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

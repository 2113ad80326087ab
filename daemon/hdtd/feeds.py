"""A camera's capture process, as the hub sees it."""

import zmq

from hdtd import wire
from hdtd.lanes import Lane
from hdtd.supervision import Child, Supervisor

_START_SECONDS = 30.0
_SILENCE_SECONDS = 3.0  # six of its pulses
_FAILED_STARTS = 3


class Feed:
    """Keeps a capture process running, and passes what it says to the camera's lane."""

    def __init__(self, lane: Lane, supervisor: Supervisor, router: zmq.Socket[bytes]) -> None:
        self.lane, self._router, self.has_begun = lane, router, False
        self.child = Child(supervisor, "hdtd.capture", lane.capture_orders)
        self.start_afresh()

    def start_afresh(self) -> None:
        """End the process, and let `supervise` start one with the lane's present orders."""
        self.child.dismiss()
        self._ended, self._deaths_since_frame = False, 0
        self._wishes: wire.Wishes | None = None  # until the process has connected

    def hear(self, message: wire.Message, pixels: zmq.Frame | None) -> None:
        """Take a message from the process."""
        self.child.expect_answer(_SILENCE_SECONDS)
        self._wishes = self._wishes or wire.Wishes()
        if isinstance(message, wire.Captured):
            self._deaths_since_frame, self.child.has_worked = 0, True
            self.lane.receive_frame(message, pixels)
        elif isinstance(message, wire.Pulse):
            self.lane.receive_pulse(message)
        elif isinstance(message, wire.SourceState):
            self.lane.receive_state(message)
            if message.state == "ended":
                self._ended = True
                self.child.dismiss()

    def tell_wishes(self, *, previews: bool) -> None:
        """Tell the process which pixels are wanted, if that has changed."""
        wishes = wire.Wishes(self.lane.needs_pixels, previews, self.lane.pause)
        if self._wishes is not None and self._wishes != wishes:
            self._wishes = wishes
            self._router.send_multipart([self.child.identity, wire.encode(self._wishes)])

    def supervise(self) -> bool:
        """Replace the process if it has died or hung. Say whether one has just started."""
        self.has_begun = True
        if fate := self.child.reap():
            self._wishes = None
            self._deaths_since_frame += 1
            self.lane.metrics.capture_restarts.inc()
            # A camera may mend itself. A file that kills its decoder will do so every time.
            self._ended = (
                self._deaths_since_frame >= _FAILED_STARTS and not self.lane.camera.source.live
            )
            state: wire.State = "ended" if self._ended else "lost"
            self.lane.receive_state(wire.SourceState(state, f"its capture process {fate}"))
        return not self._ended and self.child.start_if_due(answer_within=_START_SECONDS)

"""A capture process's line to the hub, and the pulse that shows it to be alive."""

import math
import threading
import time

import zmq

from hdtcore.arrays import Image
from hdtd.capture_wire import Captured, Pulse, Refusal, SourceState, Wishes, pack, unpack

_PULSE_SECONDS = 0.5
_READABLE = int(zmq.POLLIN)  # an enum's "and" costs more than the call


class Uplink:
    """Sends what capture has to say, and from a thread a pulse.

    The thread beats while the main one waits on a camera, so the hub can take a short silence for
    death. It beats only as long as `vouch` said, so a main thread that is stuck falls silent too.

    Attributes:
        frozen_seconds, refusal: What the next pulse tells.
        damaged: How many frames have been left out for damage.
    """

    def __init__(self, hub: zmq.Socket[bytes], refusal: Refusal | None) -> None:
        self.frozen_seconds, self.refusal = 0.0, refusal
        self.damaged = self._damage_told = 0
        self._hub, self._lock = hub, threading.Lock()
        self._wishes = Wishes()
        self._vouched_until, self._kept = -math.inf, list[Captured]()
        threading.Thread(target=self._beat, daemon=True).start()

    def vouch(self, seconds: float) -> None:
        """Keep the pulse going for so long, by when the caller must have called again."""
        self._vouched_until = time.monotonic() + seconds

    def wishes(self) -> Wishes:
        """Return what the hub last asked for."""
        with self._lock:
            while self._hub.getsockopt(zmq.EVENTS) & _READABLE:  # type: ignore[operator]
                request = unpack(self._hub.recv())
                assert isinstance(request, Wishes)
                self._wishes = request
        return self._wishes

    def keep(self, tick: Captured) -> None:
        """Hold a tick back until the next message."""
        self._kept.append(tick)

    def send(self, message: Captured | SourceState, pixels: Image | None = None) -> None:
        """Send a message, and a frame's contiguous pixels without copying them."""
        *earlier, header = map(pack, [*self._kept, message])
        self._kept.clear()
        with self._lock:
            for tick in earlier:
                self._hub.send(tick)
            if pixels is None:
                self._hub.send(header)
            else:
                self._hub.send_multipart([header, pixels.data], copy=False)

    def pulse(self) -> None:
        """Send a pulse now."""
        with self._lock:
            news = self.damaged - self._damage_told
            self._damage_told += news
            self._hub.send(pack(Pulse(self.frozen_seconds, self.refusal, news)))

    def _beat(self) -> None:
        while True:
            time.sleep(_PULSE_SECONDS)
            if time.monotonic() < self._vouched_until:
                self.pulse()

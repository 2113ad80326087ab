"""The hub: hands frames from capture processes to idle workers, and keeps both alive."""

import logging
import math
import time

import zmq

from hdtd import wire
from hdtd.camera import Camera
from hdtd.config import Config
from hdtd.events.office import Office
from hdtd.feeds import Feed
from hdtd.lanes import Lane
from hdtd.metrics import CameraMetrics, Metrics
from hdtd.models import Models
from hdtd.pool import Pool
from hdtd.remote.gateway import Gateway
from hdtd.supervision import Supervisor
from hdtd.web.audience import Audience

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 2.0
_SUPERVISION_SECONDS, _POLL_MILLISECONDS = 0.2, 100
_STALL_SECONDS = 1.0
_MOST_AT_ONCE, _START_TOGETHER = 64, 4
_READABLE = int(zmq.POLLIN)  # an enum's operators are slow


class Hub:
    """Owns the children, the cameras' lanes and the ROUTER socket between them.

    Attributes:
        lanes: The cameras. The list is replaced and never changed, so any thread may read it.
        turned_at: When the loop last turned, on the monotonic clock.
    """

    def __init__(
        self,
        config: Config,
        router: zmq.Socket[bytes],
        gateway: Gateway | None,
        office: Office,
        audience: Audience,
        metrics: Metrics,
    ) -> None:
        self._router, self._gateway = router, gateway
        self._office, self._audience, self._metrics = office, audience, metrics
        self._supervisor = Supervisor(router.getsockopt_string(zmq.LAST_ENDPOINT))
        self.pool = Pool(self._supervisor, router, metrics)
        self._poller = zmq.Poller()
        for readable in (router, *(gateway.readables if gateway else ())):
            self._poller.register(readable, zmq.POLLIN)
        self.lanes: list[Lane] = []
        self._feeds: dict[str, Feed] = {}
        self._speakers: dict[bytes, Feed] = {}
        self._served: set[Feed] = set()  # whose wishes may change when their results come
        self._changes: dict[str, tuple[Camera, Models] | None] = {}
        self._playing = False
        self._heartbeat_at = self._supervise_at = -math.inf
        self.turned_at = time.monotonic()
        self.adopt(config, config.models())
        metrics.workers_ready.set_function(lambda: self.workers_ready)

    @property
    def workers_ready(self) -> int:
        """How many workers are warm, here and on other hosts."""
        return self.pool.ready + (self._gateway.ready if self._gateway else 0)

    @property
    def finished(self) -> bool:
        """Whether every source has ended and all its frames are published."""
        ended = all(lane.status.state == "ended" for lane in self.lanes)
        return ended and bool(self.lanes) and not self._changes

    def adopt(self, config: Config, models: Models) -> None:
        """Start, change and stop cameras to fit a configuration. The others notice nothing."""
        self.pool.aim_for(models, config.workers or int(self._gateway is None))
        wanted = {
            name: (camera, {parser: models[parser] for parser in camera.parsers})
            for name, camera in config.cameras.items()
        }
        if self._gateway is not None:
            self._gateway.needs = [own for _, own in wanted.values()]
        self._changes = {}
        for name, feed in self._feeds.items():
            feed.lane.held = wanted.get(name) != (feed.lane.camera, feed.lane.models)
            if feed.lane.held:
                self._changes[name] = wanted.get(name)
        for name, (camera, own) in wanted.items():
            if name not in self._feeds:
                metrics = CameraMetrics(self._metrics, name)
                lane = Lane(name, camera, own, self._office, self._audience.show_preview, metrics)
                self._feeds[name] = Feed(lane, self._supervisor, self._router)
        self._apply_changes()

    def wait(self) -> None:
        """Sleep until a child or a remote worker has spoken, or it is time to look at them."""
        # Waking costs more than looking, so while frames come the looking rides on them.
        self._poller.poll(_POLL_MILLISECONDS)

    def turn(self) -> None:
        """Take the messages that have come, hand out frames, and look after the children."""
        now = time.monotonic()
        if now - self.turned_at > _STALL_SECONDS:  # it was the hub that stood still, not they
            self._supervise_at = now + _STALL_SECONDS / 2
        self.turned_at = now
        for _ in range(_MOST_AT_ONCE):
            if not int(self._router.get(zmq.EVENTS)) & _READABLE:
                break
            self._receive()
        if self._gateway is not None and self._gateway.turn():
            self._dispatch()
        if now >= self._supervise_at:
            self._supervise_at = now + (_SUPERVISION_SECONDS if self._playing else 0)
            self._supervise()
        if now - self._heartbeat_at >= HEARTBEAT_SECONDS:
            self._heartbeat_at = now
            for lane in self.lanes:
                lane.shed_stale_frame()
                lane.heartbeat()

    def close(self) -> None:
        """Publish the last events and end every child."""
        for feed in self._feeds.values():
            feed.child.dismiss()
            feed.lane.close("the daemon stopped", for_good=not feed.lane.camera.source.live)
        self.pool.close()
        self._supervisor.close()

    def _receive(self) -> None:
        identity, header = self._router.recv(), self._router.recv(copy=False)
        pixels = self._router.recv(copy=False) if header.more else None
        message, feed = wire.decode(header.bytes), self._speakers.get(identity)
        if feed is None:
            self.pool.hear(identity, message)
        elif feed.child.identity == identity:
            feed.hear(message, pixels)
            feed.tell_wishes(previews=self._audience.wants_previews)
            if pixels is None:  # most messages are ticks, which can make no job
                return
        self._dispatch()

    def _dispatch(self) -> None:
        """Give idle workers, local ones first, to the cameras that have waited longest."""
        for feed in [feed for feed in self._served if not feed.lane.busy]:
            self._served.remove(feed)
            feed.tell_wishes(previews=self._audience.wants_previews)
        if waiting := [lane for lane in self.lanes if lane.has_job]:
            idle = self.pool.idle() + (self._gateway.idle() if self._gateway else [])
            for lane in sorted(waiting, key=lambda lane: lane.served_at):
                if seat := next((seat for seat in idle if seat.serves(lane)), None):
                    idle.remove(seat)
                    seat.take(lane)
                    self._served.add(self._feeds[lane.name])

    def _supervise(self) -> None:
        self._office.turn()
        self._supervisor.turn()
        self.pool.supervise()
        if self._gateway is not None:
            self._gateway.supervise()
        if self._changes:
            self._apply_changes()
        if not self._playing and self.pool.warm and self.workers_ready:
            self._playing = True
            log.info("ready; workers: %d", self.workers_ready)
        feeds = list(self._feeds.values())
        if len(feeds) > _START_TOGETHER:  # more decoders, warming up at once, would all drop frames
            waiting = [feed for feed in feeds if not feed.has_begun]
            feeds = [feed for feed in feeds if feed.has_begun] + waiting[:1]
        if self._playing and [feed for feed in feeds if feed.supervise()]:
            self._speakers = {feed.child.identity: feed for feed in self._feeds.values()}
        self._dispatch()

    def _apply_changes(self) -> None:
        """Change each camera once its frame in flight, planned by the old settings, is back."""
        for name in [name for name in self._changes if not self._feeds[name].lane.busy]:
            feed, change = self._feeds[name], self._changes.pop(name)
            if change is None:
                feed.start_afresh()
                feed.lane.close("it was removed from the configuration", for_good=True)
                self._metrics.forget("camera", name)
                del self._feeds[name]
            elif feed.lane.reconfigure(*change):
                feed.start_afresh()
        self.lanes = [feed.lane for feed in self._feeds.values()]

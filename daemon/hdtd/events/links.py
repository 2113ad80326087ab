"""Travel times for the configured links, from this site's vehicles and other sites'."""

import logging
import math
import queue
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict

from pydantic import BaseModel, ValidationError

from hdtcore.tracking.travel import TravelTimes
from hdtd.config import Config
from hdtd.events.store import Sighting
from hdtd.messages import Message, Reporter, Sink
from hdtd.metrics import Metrics

log = logging.getLogger(__name__)

REPORT_SECONDS = 2.0


class _Passage(BaseModel, allow_inf_nan=False):
    """What a link needs of a vehicle event."""

    state: str
    text: str
    last_seen: float
    replay: bool = False
    key_id: str | None = None


class Links:
    """Takes vehicle events from any thread, and reports on the hub's.

    Attributes:
        reach_seconds: How long ago a passage can have been, and still matter.
    """

    def __init__(
        self,
        config: Config,
        key_id: str | None,
        sink: Sink,
        keep: Callable[[Sighting], None],
        metrics: Metrics,
    ) -> None:
        reaches = (link.max_seconds + link.window_seconds for link in config.links.values())
        self.reach_seconds, self._keep = max(reaches, default=0.0), keep
        self._sections, self._key_id, self._metrics = config.links, key_id, metrics
        self._times = {
            name: TravelTimes(
                min_seconds=link.min_seconds,
                max_seconds=link.max_seconds,
                window_seconds=link.window_seconds,
            )
            for name, link in config.links.items()
        }
        files = {name for name, camera in config.cameras.items() if not camera.source.live}
        self._reporters = {
            name: Reporter(name, sink, replay=not files.isdisjoint(link.cameras))
            for name, link in config.links.items()
        }
        self._inbox: queue.SimpleQueue[tuple[str, _Passage]] = queue.SimpleQueue()
        self._mismatched: set[str] = set()
        self._offsets = dict.fromkeys(config.links, 0.0)
        self._reported_at = -math.inf

    def hear(self, camera: str, event: Message | bytes) -> None:
        """Take a vehicle event: this site's, or another's as JSON under SITE/CAMERA."""
        if not self._sections:
            return
        if not isinstance(event, bytes):
            self._inbox.put((camera, _Passage.model_validate(event)))
            return
        try:
            passage = _Passage.model_validate_json(event)
        except ValidationError:
            log.warning("%s: the broker gave something that is not a vehicle event", camera)
            return
        self._inbox.put((camera, passage))
        # The broker will not send it again, and its vehicle may arrive after a restart.
        if passage.state == "confirmed" and passage.key_id == self._key_id and not passage.replay:
            until = min(passage.last_seen, time.time()) + self.reach_seconds
            self._keep(Sighting(camera, passage.text, passage.last_seen, passage.key_id, until))

    def recall(self, sightings: Iterable[Sighting]) -> None:
        """Take the passages at other sites that an earlier run kept."""
        for own in sightings:
            fields = {"text": own.plate, "last_seen": own.time, "key_id": own.key_id}
            self.hear(own.camera, {"state": "confirmed", **fields})

    def report(self, *, at_once: bool = False) -> None:
        """Publish each link's state, if it is time to."""
        if time.monotonic() - self._reported_at < REPORT_SECONDS and not at_once:
            return
        self._reported_at = time.monotonic()
        while not self._inbox.empty():
            self._take(*self._inbox.get())
        for name, link in self._sections.items():
            travel = asdict(self._times[name].estimate(time.time() + self._offsets[name]))
            travel["key_mismatch"] = not self._mismatched.isdisjoint(link.cameras)
            for field, value in travel.items():
                self._metrics.travel[field].labels(name).set(math.nan if value is None else value)
            self._reporters[name].send("travel", **travel)

    def _take(self, camera: str, passage: _Passage) -> None:
        if passage.key_id != self._key_id:
            if camera not in self._mismatched:
                log.error(
                    "%s: its plates are not hashed with this site's key, so none can match", camera
                )
            self._mismatched.add(camera)
            return
        self._mismatched.discard(camera)
        for name, link in self._sections.items():
            if passage.state == "confirmed" and camera in link.cameras:
                times = self._times[name]
                (times.depart if camera in link.start else times.arrive)(
                    passage.text, passage.last_seen
                )
                if passage.replay:  # a recording has its own time
                    self._offsets[name] = passage.last_seen - time.time()

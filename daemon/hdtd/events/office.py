"""Where every message goes: concealed if need be, stored if an event, and out by every route."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable

from hdtd.config import Config
from hdtd.errors import UsageError
from hdtd.events.delivery import Courier, Outlet
from hdtd.events.journal import Journal
from hdtd.events.links import Links
from hdtd.events.lists import Lists
from hdtd.events.mqtt import MqttOutlet
from hdtd.events.privacy import Pseudonyms
from hdtd.events.store import Query, Record, Store
from hdtd.events.webhooks import WebhookOutlet
from hdtd.messages import Message, Sink
from hdtd.metrics import Metrics

SNAPSHOTS = "/api/snapshots/"
_LAST_DELIVERY_SECONDS = 1.5


class Office(contextlib.AbstractContextManager["Office"]):
    """Owns the store, the lists, the sinks and the links. A daemon with no plates has no store.

    Args:
        config: The daemon's.
        broadcast: Sends a message to whoever is listening now. Any thread may call it.
        metrics: The daemon's.

    Attributes:
        left_open: By camera, the vehicles that an earlier run confirmed and did not end, and
            whether each was given access.
        first_tracks: By camera, a track number that no stored vehicle has had.
    """

    def __init__(self, config: Config, broadcast: Sink, metrics: Metrics) -> None:
        self._config, self._broadcast, self._metrics = config, broadcast, metrics
        self.pseudonyms = Pseudonyms.of(config)
        self._key_id = self.pseudonyms.key_id if self.pseudonyms else None
        self.left_open: defaultdict[str, list[tuple[Message, bool]]] = defaultdict(list)
        self.first_tracks = dict.fromkeys(config.cameras, 1)
        self.couriers: list[Courier] = []
        self.journal: Journal | None = None
        self._mqtt: MqttOutlet | None = None
        self._crop_ids: dict[tuple[str, int], int] = {}
        self._deadlines: dict[int, float] = {}
        with contextlib.ExitStack() as stack:
            self.lists = Lists(config.lists, metrics)
            stack.callback(self.lists.close)
            self.links = Links(config, self._key_id, self.publish, metrics)
            if config.mqtt or any(camera.reads_plates for camera in config.cameras.values()):
                self.journal = journal = Journal(
                    config.state_dir, config.store, self._release, metrics
                )
                stack.callback(self._stop_couriers)
                stack.callback(journal.close)
                self._recall(journal.store)
                journal.start()
                self._start_couriers(journal)
                stack.callback(self.links.report, at_once=True)
            self._resources = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def publish(self, topic: str, message: Message) -> Message:
        """Take a message, whose `snapshot` may be a JPEG. Return it as it may be shown."""
        if self.pseudonyms is not None:
            message = self.pseudonyms.conceal(message)
        self.forward(topic, message)
        return message

    def forward(self, topic: str, message: Message) -> None:
        """Do the same for a message that needs no concealing."""
        if message["type"] in ("vehicle", "access"):
            self._record(message)
            return
        ending = message["type"] == "status" and message["state"] == "ended"
        if ending and self.journal is not None:  # a subscriber may stop listening at this
            self.journal.settle()
        self._broadcast(topic, message)
        if self._mqtt and message["type"] != "frame":
            self._mqtt.show(message)

    def turn(self) -> None:
        """Do what is due. The hub calls this often."""
        if self.journal is not None:
            self.journal.hurry()
        self.links.report()

    def seconds_left(self, message: Message) -> float:
        """Return how long an event may still be sent. An `access` of an earlier run has expired."""
        if message["type"] != "access":
            return math.inf
        return self._deadlines.get(message["event_id"], 0.0) - time.monotonic()

    def _record(self, message: Message) -> None:
        assert self.journal is not None
        number = message["event_id"] = self.journal.next_id()
        if message["type"] == "access":
            now = time.monotonic()
            fresh = {event: end for event, end in self._deadlines.items() if end > now}
            self._deadlines = fresh | {
                number: now + message["expires_at"] - message["published_at"]
            }
            self.journal.add(Record(message))
            return
        # A vehicle's one crop is kept under the id of its first event, and bettered by its last.
        vehicle, crop = (message["camera"], message["id"]), message["snapshot"]
        crop_id = self._crop_ids.pop(vehicle, number if crop else None)
        if crop_id and message["state"] == "confirmed":
            self._crop_ids[vehicle] = crop_id
        message["snapshot"] = crop_id and f"{SNAPSHOTS}{crop_id}.jpg"
        self.links.hear(message["camera"], message)
        self.journal.add(Record(message, crop_id, crop))

    def _release(self, message: Message) -> None:
        if self.seconds_left(message) > 0:
            self._broadcast(f"{message['type']}/{message['camera']}/", message)
        for courier in self.couriers:
            courier.nudge()

    def _recall(self, store: Store) -> None:
        """Take up where the last run stopped."""
        key_id = self._key_id
        latest = next(store.search(Query(limit=1)), None)
        if key_id and latest and "key_id" not in latest:
            raise UsageError(
                f"{store.path} holds plates in clear, which a pseudonymous daemon must not serve; "
                "move it away, or give another state_dir"
            )
        for camera in self.first_tracks:
            self.first_tracks[camera] += int(store.mark(f"vehicle {camera}") or 0)
        for message, granted in store.open_vehicles():
            self.left_open[message["camera"]].append((message, granted))
            if message["snapshot"]:
                self._crop_ids[message["camera"], message["id"]] = message["event_id"]
        links = self._config.links.values()
        if reach := max((link.max_seconds + link.window_seconds for link in links), default=0):
            for message in store.search(Query(kinds=["confirmed"], since=time.time() - reach)):
                if not message["replay"] and message.get("key_id") == key_id:
                    self.links.hear(message["camera"], message)

    def _start_couriers(self, journal: Journal) -> None:
        def start(name: str, outlet: Outlet, wanted: Callable[[Message], bool]) -> None:
            shared = {
                "folder": self._config.state_dir,
                "journal": journal,
                "metrics": self._metrics,
            }
            self.couriers.append(Courier(name, outlet, wanted, self.seconds_left, **shared))  # type: ignore[arg-type]

        for name, webhook in self._config.webhooks.items():
            start(f"webhooks.{name}", WebhookOutlet(webhook), webhook.wants)
        if self._config.mqtt is not None:
            self._mqtt = MqttOutlet(self._config, self.links.hear)
            start("mqtt", self._mqtt, self._config.mqtt.wants)

    def _stop_couriers(self) -> None:
        deadline = time.monotonic() + _LAST_DELIVERY_SECONDS
        for courier in self.couriers:
            courier.stop()
        for courier in self.couriers:
            courier.join(deadline)

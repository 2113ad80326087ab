"""Where every message goes: concealed if need be, stored if an event, and out by every route."""

import contextlib
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from hdtd.config import Config
from hdtd.errors import UsageError
from hdtd.events.delivery import Courier, Outlet
from hdtd.events.journal import Journal
from hdtd.events.links import Links
from hdtd.events.lists import Lists
from hdtd.events.mqtt import MqttOutlet
from hdtd.events.privacy import Pseudonyms
from hdtd.events.store import Query, Record, Sighting, Store
from hdtd.events.webhooks import WebhookOutlet
from hdtd.messages import Message, Reporter, Sink
from hdtd.metrics import Metrics

SNAPSHOTS = "/api/snapshots/"
_LAST_DELIVERY_SECONDS = 1.5
_WAITING_SECONDS = 600.0  # by when a driver has given up, and a car in view is only parked


@dataclass(slots=True)
class OpenVehicle:
    """A vehicle that has been confirmed and has not ended.

    Attributes:
        confirmed: Its event.
        access: The id of its first `access`, which is also that event's time in microseconds.
        owed: The sinks whose `access` for it expired unsent. Couriers add to it.
    """

    confirmed: Message
    access: int | None = None
    owed: set[str] = field(default_factory=set)

    @property
    def may_be_granted(self) -> bool:
        """Whether an `access` would be news to anyone."""
        if self.access is None:
            return True
        return bool(self.owed) and time.time() - self.access / 1e6 < _WAITING_SECONDS


class Office(contextlib.AbstractContextManager["Office"]):
    """Owns the store, the lists, the sinks and the links. A daemon with no plates has no store.

    Args:
        config: The daemon's.
        broadcast: Sends a message to whoever is listening now. Any thread may call it.
        metrics: The daemon's.

    Attributes:
        open_vehicles: By camera and id, of this run and of earlier ones.
        first_tracks: By camera, a track number that nothing has had.
    """

    def __init__(self, config: Config, broadcast: Sink, metrics: Metrics) -> None:
        self._config, self._broadcast, self._metrics = config, broadcast, metrics
        self.pseudonyms = Pseudonyms.of(config)
        self._key_id = self.pseudonyms.key_id if self.pseudonyms else None
        self.open_vehicles: defaultdict[str, dict[int, OpenVehicle]] = defaultdict(dict)
        self.first_tracks: defaultdict[str, int] = defaultdict(lambda: 1)
        self.couriers: list[Courier] = []
        self.journal: Journal | None = None
        self._mqtt: MqttOutlet | None = None
        self._crop_ids: dict[tuple[str, int], int] = {}
        self._deadlines: dict[int, float] = {}
        self._farewells: deque[tuple[int, str, Message]] = deque()
        self.lists = Lists(config.lists, metrics)
        self.links = Links(config, self._key_id, self.publish, self._keep, metrics)
        self._resources = contextlib.ExitStack()
        self._open_store_for(config)
        self.lists.start()

    def __exit__(self, *_: object) -> None:
        self.lists.close()
        self._resources.close()

    def adopt(self, config: Config, lists: Lists) -> None:
        """Take a reloaded configuration's cameras and lists, or raise and change nothing."""
        self._open_store_for(config)
        old, self.lists = self.lists, lists
        old.close()
        for name in old.in_force.keys() - lists.in_force.keys():
            self._metrics.forget("list", name)
        lists.start()
        if self._mqtt is not None:
            self._mqtt.adopt(self._config.model_copy(update={"cameras": config.cameras}))

    def publish(self, topic: str, message: Message) -> Message:
        """Take a message, whose `snapshot` may be a JPEG. Return it as it may be shown."""
        if self.pseudonyms is not None:
            message = self.pseudonyms.conceal(message)
        if message["type"] in ("vehicle", "access"):
            self._record(message)
        elif message["type"] == "status" and message["state"] == "ended" and self.journal:
            # A subscriber may stop listening at this, so it waits for the events before it.
            self._farewells.append((self.journal.last_id, topic, message))
            self._send_farewells()
        else:
            self._send(topic, message)
        return message

    def abandon(self, reporter: Reporter, confirmed: Iterable[Message]) -> None:
        """End vehicles that an earlier run left open, and that will not be seen again."""
        for event in confirmed:
            ended = reporter.make("vehicle", event | {"state": "ended", "snapshot": None})
            self._record(ended | {"replay": event["replay"]})

    def turn(self) -> None:
        """Do what is due. The hub calls this often."""
        if self.journal is not None:
            self.journal.hurry()
            self._send_farewells()
        self.links.report()

    def seconds_left(self, message: Message) -> float:
        """Return how long an event may still be sent. An `access` of an earlier run has expired."""
        if message["type"] != "access":
            return math.inf
        return self._deadlines.get(message["event_id"], 0.0) - time.monotonic()

    def is_for_all(self, message: Message) -> bool:
        """Say whether whoever listens may be sent a message now."""
        return "only_for" not in message and self.seconds_left(message) > 0

    def _open_store_for(self, config: Config) -> None:
        needed = self._config.mqtt or any(own.reads_plates for own in config.cameras.values())
        if self.journal is not None or not needed:
            return
        with contextlib.ExitStack() as stack:
            journal = Journal(
                self._config.state_dir, self._config.store, self._release, self._metrics
            )
            stack.callback(self._stop_couriers)
            stack.callback(self._send_farewells)
            stack.callback(journal.close)
            self._recall(journal.store)
            journal.start()
            self.journal = journal
            self._start_couriers(journal)
            for gone in self.open_vehicles.keys() - config.cameras.keys():
                left = [own.confirmed for own in self.open_vehicles[gone].values()]
                self.abandon(Reporter(gone, self.publish, replay=False), left)
            stack.callback(self.links.report, at_once=True)
            self._resources.push(stack.pop_all())

    def _send(self, topic: str, message: Message) -> None:
        self._broadcast(topic, message)
        if self._mqtt and message["type"] != "frame":
            self._mqtt.show(message)

    def _send_farewells(self) -> None:
        while self._farewells and self.journal and self.journal.has_released(self._farewells[0][0]):
            self._send(*self._farewells.popleft()[1:])

    def _keep(self, sighting: Sighting) -> None:
        assert self.journal is not None
        self.journal.keep(sighting)

    def _note_expiry(self, sink: str, access: Message) -> None:
        """Let a sink have another `access` for a vehicle that still waits. A courier calls this."""
        if vehicle := self.open_vehicles.get(access["camera"], {}).get(access["vehicle"]):
            vehicle.owed.add(sink)

    def _record(self, message: Message) -> None:
        assert self.journal is not None
        number = message["event_id"] = self.journal.next_id()
        open_vehicles = self.open_vehicles[message["camera"]]
        if message["type"] == "access":
            granted = open_vehicles.get(message["vehicle"])
            if granted and granted.access is None:
                granted.access = number
            elif granted and granted.owed:  # a gate that took the first must not open again
                message["only_for"] = sinks = sorted(granted.owed)
                granted.owed.difference_update(sinks)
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
        if message["state"] == "confirmed":
            open_vehicles[message["id"]] = OpenVehicle(message)
        else:
            open_vehicles.pop(message["id"], None)
        self.links.hear(message["camera"], message)
        self.journal.add(Record(message, crop_id, crop))

    def _release(self, message: Message) -> None:
        if self.is_for_all(message):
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
        for camera, last in store.last_vehicles().items():
            self.first_tracks[camera] = max(self.first_tracks[camera], last + 1)
        for message, access in store.open_vehicles():
            self.open_vehicles[message["camera"]][message["id"]] = OpenVehicle(message, access)
            if message["snapshot"]:
                self._crop_ids[message["camera"], message["id"]] = message["event_id"]
        if reach := self.links.reach_seconds:
            self.links.recall(own for own in store.sightings() if own.key_id == key_id)
            for message in store.search(Query(kinds=["confirmed"], since=time.time() - reach)):
                if not message["replay"] and message.get("key_id") == key_id:
                    self.links.hear(message["camera"], message)

    def _start_couriers(self, journal: Journal) -> None:
        def start(name: str, outlet: Outlet, wanted: Callable[[Message], bool]) -> None:
            self.couriers.append(
                Courier(
                    name,
                    outlet,
                    wanted,
                    seconds_left=self.seconds_left,
                    on_expiry=self._note_expiry,
                    journal=journal,
                    metrics=self._metrics,
                )
            )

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

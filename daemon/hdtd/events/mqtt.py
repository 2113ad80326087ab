"""An MQTT broker: events, states and availability, Home Assistant's discovery, and other sites."""

import contextlib
import json
import math
import threading
from collections.abc import Callable
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from hdtd.config import Config
from hdtd.events.delivery import UnreachableError
from hdtd.events.discovery import announcements
from hdtd.events.store import kind_of
from hdtd.messages import Message

_ANSWER_SECONDS = 5.0
_SESSION_SECONDS = 86400  # the broker keeps other sites' events this long while we are away


class MqttOutlet:
    """See `delivery.Outlet`. `hear` is given each vehicle of another site, with its SITE/CAMERA.

    Every connection has a new client, since an old one would send its unanswered messages again,
    an expired `access` among them.
    """

    def __init__(self, config: Config, hear: Callable[[str, bytes], None]) -> None:
        assert config.mqtt is not None
        self._config, self._settings, self._hear = config, config.mqtt, hear
        self._base = f"{config.mqtt.prefix}/{config.daemon.site}"
        self._client: paho.Client | None = None
        self._states: dict[str, str] = {}
        self._withdrawn: set[str] = set()
        self._answered, self._refusal = threading.Event(), ""
        self._denials: dict[int, str] = {}

    def connect(self) -> None:
        """Connect, unless the last connection still stands."""
        if self._client is not None and self._client.is_connected():
            return
        self._drop()
        settings, session = self._settings, _properties(PacketTypes.CONNECT)
        session.SessionExpiryInterval = _SESSION_SECONDS
        client = paho.Client(
            CallbackAPIVersion.VERSION2,
            self._base.replace("/", "-"),
            protocol=paho.MQTTv5,
            reconnect_on_failure=False,
        )
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_publish, self._denials = self._on_publish, {}
        client.will_set(f"{self._base}/availability", "offline", qos=1, retain=True)
        if settings.username is not None:
            client.username_pw_set(settings.username, settings.password.get_secret_value())
        self._answered.clear()
        self._refusal = "the broker did not answer"
        try:
            if settings.tls:
                client.tls_set(str(settings.ca_file) if settings.ca_file else None)
            client.connect(*settings.address, keepalive=15, clean_start=False, properties=session)
        except OSError as error:
            raise UnreachableError(f"cannot reach the broker: {error.strerror or error}") from None
        self._client = client
        client.loop_start()
        self._answered.wait(_ANSWER_SECONDS)
        if not client.is_connected():
            raise UnreachableError(self._refusal)

    def send(self, message: Message, seconds_left: float) -> None:
        """Publish an event, never retained, and wait for the broker to take it."""
        assert self._client is not None
        expiry = _properties(PacketTypes.PUBLISH)
        if seconds_left < math.inf:
            expiry.MessageExpiryInterval = max(1, int(seconds_left))
        payload = json.dumps(message | {"event_type": kind_of(message)})
        sent = self._client.publish(self._topic(message), payload, qos=1, properties=expiry)
        with contextlib.suppress(RuntimeError):  # which is how paho says "not connected"
            sent.wait_for_publish(min(seconds_left, _ANSWER_SECONDS))
            if denial := self._denials.pop(sent.mid, None):
                raise UnreachableError(f"the broker refused an event: {denial}")
            if sent.is_published():
                return
        self._drop()
        raise UnreachableError("the broker did not take an event")

    def show(self, message: Message) -> None:
        """Retain a `status` or `travel` message if it is news. This never waits."""
        fields = {
            key: value for key, value in message.items() if key not in ("seq", "published_at")
        }
        topic, payload = self._topic(message), json.dumps(fields)
        if self._states.get(topic) != payload:
            self._states[topic] = payload
            if (client := self._client) is not None:
                client.publish(topic, payload, retain=True)

    def adopt(self, config: Config) -> None:
        """Announce a reload's new cameras, and withdraw those that have gone. This never waits."""
        old, self._config = self._announcements(), config
        new = self._announcements()
        self._withdrawn = (self._withdrawn | old.keys()) - new.keys()
        if new != old and (client := self._client) is not None:
            self._announce(client)

    def close(self) -> None:
        """Say that this site is offline, and leave."""
        if self._client is not None:
            with contextlib.suppress(RuntimeError):
                topic = f"{self._base}/availability"
                self._client.publish(topic, "offline", qos=1, retain=True).wait_for_publish(0.5)
            self._client.disconnect()
        self._drop()

    def _announcements(self) -> dict[str, str]:
        return announcements(self._config, self._base) if self._settings.discovery else {}

    def _topic(self, message: Message) -> str:
        return f"{self._base}/{message['type']}/{message.get('camera') or message['link']}"

    def _drop(self) -> None:
        client, self._client = self._client, None
        if client is not None and (socket := client.socket()) is not None:
            with contextlib.suppress(OSError):  # without a goodbye, so that the will is published
                socket.shutdown(2)  # type: ignore[attr-defined]

    def _on_connect(
        self, client: paho.Client, _data: None, _flags: Any, reason: Any, _: Any
    ) -> None:
        self._refusal = f"the broker refused: {reason}"
        if not reason.is_failure:
            for site, camera in self._config.remote_cameras:
                client.subscribe(f"{self._settings.prefix}/{site}/vehicle/{camera}", qos=1)
            if self._settings.discovery:
                client.subscribe(f"{self._settings.discovery_prefix}/status")
            self._announce(client)
        self._answered.set()

    def _on_publish(self, _client: paho.Client, _data: None, mid: int, reason: Any, _: Any) -> None:
        # paho calls a message published even when the broker's answer is that it may not be.
        if reason.is_failure:
            self._denials[mid] = str(reason)
        else:
            self._denials.pop(mid, None)

    def _on_message(self, client: paho.Client, _data: None, message: paho.MQTTMessage) -> None:
        if message.topic == f"{self._settings.discovery_prefix}/status":
            self._announce(client)
        elif len(levels := message.topic.split("/")) > 3:
            self._hear(f"{levels[-3]}/{levels[-1]}", bytes(message.payload))

    def _announce(self, client: paho.Client) -> None:
        found = dict.fromkeys(self._withdrawn, "") | self._announcements()
        for topic, payload in (
            found | self._states | {f"{self._base}/availability": "online"}
        ).items():
            client.publish(topic, payload, qos=1, retain=True)


def _properties(packet: int) -> Any:
    return Properties(packet)  # type: ignore[no-untyped-call]

"""The ZeroMQ sockets that face the network: their settings, their keys and their limits."""

import contextlib
import errno
import logging
import socket as os_socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Self

import zmq
from pydantic import Field, PlainValidator, ValidationInfo, field_validator, model_validator
from zmq.auth.thread import ThreadAuthenticator
from zmq.utils.monitor import recv_monitor_message

from hdtd.defaults import PUBLISH_BIND
from hdtd.errors import AddressError, UsageError
from hdtd.keys import ClientKeys, KeyPair, read_all_public, read_pair
from hdtd.logs import Throttle
from hdtd.sections import Section, base_folder, host_and_port, is_loopback

log = logging.getLogger(__name__)

_REBIND_SECONDS = 2.0
_HANDSHAKE_FAULTS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "this key is not among its clients",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "one side uses keys, and the other does not",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "it hung up, as it does without the right --server-key",
}


def _paths(value: object, info: ValidationInfo) -> list[Path]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str | Path) for name in names):
        raise ValueError("expected the path of a file from `hdtd keygen`")
    return [base_folder(info) / Path(str(name)).expanduser() for name in names]


def _pair(value: object, info: ValidationInfo) -> KeyPair:
    return read_pair(*_paths([value], info))


def _clients(value: object, info: ValidationInfo) -> frozenset[bytes]:
    return read_all_public(_paths(value, info))


OwnKey = Annotated[KeyPair, PlainValidator(_pair)]
Clients = Annotated[frozenset[bytes], PlainValidator(_clients)]


class PublishSection(Section, frozen=True):
    """`[publish]`."""

    bind: str = PUBLISH_BIND
    key: OwnKey | None = None
    clients: Clients | None = None

    @field_validator("bind")
    @classmethod
    def _is_endpoint(cls, bind: str) -> str:
        if bind.startswith("tcp://"):
            tcp_address(bind)
        elif not bind.startswith("ipc://"):
            raise ValueError(f"expected tcp://HOST:PORT or ipc://PATH, got {bind!r}")
        return bind

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if (self.key is None) != (self.clients is None):
            raise ValueError("give both the daemon's key and its clients' keys, or neither")
        local = self.bind.startswith("ipc://") or is_loopback(tcp_address(self.bind)[0])
        if not (local or self.key):
            raise ValueError(
                f"{self.bind} would show every plate to the network; give the daemon's key and "
                "its clients' keys, which `hdtd keygen` makes"
            )
        return self


class RemoteWorkersSection(Section, frozen=True):
    """`[remote_workers]`. A worker's reads can open a gate, so it needs a key even on loopback."""

    bind: str
    key: OwnKey
    clients: Clients
    quality: Annotated[int, Field(ge=50, le=100, strict=True)] = 90

    @field_validator("bind")
    @classmethod
    def _is_tcp(cls, bind: str) -> str:
        tcp_address(bind)
        return bind


def tcp_address(endpoint: str) -> tuple[str, int]:
    """Return the host and port of tcp://HOST:PORT, or raise ValueError."""
    if not endpoint.startswith("tcp://"):
        raise ValueError(f"expected tcp://HOST:PORT, got {endpoint!r}")
    return host_and_port(endpoint.removeprefix("tcp://"))


class Server(contextlib.AbstractContextManager["Server"]):
    """A bound socket that, given a key, admits only its clients.

    Each has its own context, and so its own thread for encrypting, apart from the frames' way.

    Args:
        kind: The ZeroMQ type of socket.
        section: Its address and keys.
        purpose: What it is for, as in "cannot publish on".
        most_bytes: A peer that sends a longer message is cut off.
        on_refusal: Called, on another thread, for each unlisted key.

    Attributes:
        clients: The public keys that it admits. The set is replaced and never changed.
        lock: To be held while using a socket that several threads share.
    """

    def __init__(
        self,
        kind: int,
        section: PublishSection | RemoteWorkersSection,
        *,
        purpose: str,
        most_bytes: int,
        on_refusal: Callable[[], object] = lambda: None,
    ) -> None:
        self.clients = section.clients or frozenset()
        self.lock, self._purpose, self._admitted = threading.Lock(), purpose, frozenset[bytes]()
        self._on_refusal, self._throttle = on_refusal, Throttle()
        self.endpoint = section.bind
        with contextlib.ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            if section.key is not None:  # before binding: with no authenticator, any key would do
                authenticator = ThreadAuthenticator(context)
                authenticator.configure_curve_callback(credentials_provider=self)
                authenticator.start()
                stack.callback(authenticator.stop)
            self.socket: zmq.Socket[bytes] = stack.enter_context(context.socket(kind))
            self.socket.linger, self.socket.maxmsgsize = 0, most_bytes
            # A peer whose link was cut would otherwise hold its connection and queue for ever.
            self.socket.tcp_keepalive, self.socket.tcp_keepalive_idle = 1, 30
            self.socket.tcp_keepalive_intvl = 10
            if kind == zmq.ROUTER:
                self.socket.router_mandatory, self.socket.hwm = True, 8
            if section.key is not None:
                self.socket.curve_server, self.socket.curve_secretkey = True, section.key.secret
            self._bind()
            self._resources = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self._resources.close()

    def admit(self, clients: frozenset[bytes]) -> None:
        """Change the clients, and cut off any subscriber that is no longer one.

        ZeroMQ can only cut off all of them, and the rest connect again within a moment. A ROUTER's
        owner checks the key of each message instead.
        """
        self.clients = clients
        if self.socket.type != zmq.PUB or self._admitted <= clients:
            return
        log.warning("%s: a key was removed, so every subscriber must connect again", self.endpoint)
        with self.lock:
            self._admitted, deadline = frozenset(), time.monotonic() + _REBIND_SECONDS
            self.socket.unbind(self.endpoint)
            while time.monotonic() < deadline:  # another thread frees the address
                with contextlib.suppress(AddressError):
                    self._bind()
                    return
                time.sleep(0.002)
            self._bind()

    def callback(self, _domain: str, key: bytes) -> bool:
        """Say whether a client may connect. pyzmq's authenticator asks by this name."""
        if key not in self.clients:
            self._on_refusal()
            if self._throttle.allows():
                log.warning("%s: refused the unlisted key %s", self.endpoint, key.decode())
            return False
        self._admitted |= {key}
        return True

    def _bind(self) -> None:
        endpoint, purpose = self.endpoint, self._purpose
        if endpoint.startswith("ipc://") and _is_taken(Path(endpoint.removeprefix("ipc://"))):
            raise AddressError(f"cannot {purpose} on {endpoint}: that path is already in use")
        self.socket.ipv6 = "[" in endpoint
        try:
            self.socket.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0)
            raise AddressError(f"cannot {purpose} on {endpoint}: {cause}") from error
        self.endpoint = self.socket.getsockopt_string(zmq.LAST_ENDPOINT)


def connect(socket: zmq.Socket[bytes], endpoint: str, keys: ClientKeys | None) -> None:
    """Connect to a daemon, by CURVE if there are keys."""
    socket.linger, socket.ipv6 = 0, "[" in endpoint
    if keys is not None:
        socket.curve_serverkey = keys.server
        socket.curve_publickey, socket.curve_secretkey = keys.own.public, keys.own.secret
    try:
        socket.connect(endpoint)
    except zmq.ZMQError as error:
        raise UsageError(
            f"expected an endpoint such as {PUBLISH_BIND}, got {endpoint!r}"
        ) from error


class Handshakes:
    """Tells why a daemon turned a socket away, of which ZeroMQ itself says nothing.

    Make it before connecting, and close it before the socket.
    """

    def __init__(self, socket: zmq.Socket[bytes]) -> None:
        self._socket = socket
        self.monitor = socket.get_monitor_socket(sum(_HANDSHAKE_FAULTS))

    def take_fault(self) -> tuple[str, bool]:
        """Once `monitor` is readable, return the cause, and whether it is surely a refusal."""
        event = recv_monitor_message(self.monitor)["event"]
        return _HANDSHAKE_FAULTS[event], event != zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL

    def close(self) -> None:
        """Stop watching."""
        self._socket.disable_monitor()
        self.monitor.close(linger=0)


def _is_taken(path: Path) -> bool:
    """Say whether binding would replace a file or a live socket, which ZeroMQ does silently."""
    if not path.is_socket():
        return path.exists()
    with os_socket.socket(os_socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(path)) != errno.ECONNREFUSED

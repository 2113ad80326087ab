"""A remote worker's side: one connection to each daemon that its addresses lead to."""

import contextlib
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import zmq

from hdtcore import Parser
from hdtd import wire
from hdtd.errors import CommandError
from hdtd.keys import ClientKeys
from hdtd.remote import patches, protocol
from hdtd.sockets import Handshakes, connect
from hdtd.worker import do_job

log = logging.getLogger(__name__)

_LOOK_UP_SECONDS = 5.0
_SILENCE_SECONDS = 5.0
_REFUSED_SECONDS = 30.0
_LEAVING_SECONDS = 2.0
_POLL_MILLISECONDS = 100


class Directory:
    """Every endpoint that some hosts resolve to. A thread looks, since a name server may hang."""

    def __init__(self, addresses: Sequence[tuple[str, int]]) -> None:
        self.endpoints: frozenset[str] = frozenset()
        self._addresses = addresses
        threading.Thread(target=self._follow, name="names", daemon=True).start()

    def _follow(self) -> None:
        known: dict[tuple[str, int], list[str]] = {}
        while True:
            for address in self._addresses:
                try:
                    found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
                except (OSError, UnicodeError):  # the daemons may be well: keep their addresses
                    if address not in known:
                        log.warning("%s does not resolve yet; trying again", address[0])
                    known.setdefault(address, [])
                    continue
                hosts = {str(own[4][0]) for own in found}
                # A daemon with both kinds of address must not count this worker twice.
                hosts = {own for own in hosts if ":" not in own} or {f"[{own}]" for own in hosts}
                known[address] = [f"tcp://{host}:{address[1]}" for host in hosts]
            self.endpoints = frozenset().union(*known.values())
            time.sleep(_LOOK_UP_SECONDS)


class _Connection:
    """One attempt at one daemon. A new attempt has a new socket, and so nothing stale queued."""

    def __init__(self, context: zmq.Context[Any], endpoint: str, keys: ClientKeys) -> None:
        self.endpoint, self.accepted = endpoint, False
        self.refusal: str | None = None
        self.renew_at = time.monotonic() + _SILENCE_SECONDS
        self.socket: zmq.Socket[bytes] = context.socket(zmq.DEALER)
        self.socket.hwm, self.socket.maxmsgsize = 8, wire.MOST_FRAME_BYTES
        self.socket.reconnect_ivl = 500
        self.handshakes = Handshakes(self.socket)
        connect(self.socket, endpoint, keys)

    def send(self, message: protocol.Message) -> None:
        with contextlib.suppress(zmq.Again):  # the silence that follows renews the connection
            self.socket.send_multipart(protocol.encode(message), zmq.NOBLOCK)

    def close(self) -> None:
        self.handshakes.close()
        self.socket.close()


class Client:
    """Parses frames for all the daemons in a directory, which take turns.

    Args:
        parsers: By their models' digests.

    Attributes:
        accepted: Whether any daemon takes it now.
        turned_at: When its loop last turned, on the monotonic clock.
    """

    def __init__(
        self, directory: Directory, keys: ClientKeys, parsers: Mapping[str, Parser[Any]]
    ) -> None:
        self.accepted, self.turned_at = False, time.monotonic()
        self._directory, self._keys, self._parsers = directory, keys, parsers
        self._context = zmq.Context()
        self._connections: dict[str, _Connection] = {}
        self._news: dict[str, str] = {}
        self._wanted_at = time.monotonic()

    def serve(self, carry_on: Callable[[], bool]) -> None:
        """Work until told not to, and then leave without losing a frame.

        Raises:
            CommandError: It was refused, and no other daemon takes it.
        """
        greeted_at = -math.inf
        try:
            while carry_on():
                due = time.monotonic() - greeted_at >= protocol.HELLO_SECONDS
                if due or self._connections.keys() != self._directory.endpoints:
                    greeted_at = time.monotonic()
                    self._greet()
                self._turn()
                self._give_up_if_unwanted()
            for connection in self._connections.values():
                connection.send(protocol.Goodbye())
            deadline = time.monotonic() + _LEAVING_SECONDS
            while self.accepted and time.monotonic() < deadline:
                self._turn()
        finally:
            for connection in self._connections.values():
                connection.close()
            self._context.term()

    def _greet(self) -> None:
        endpoints = self._directory.endpoints
        for endpoint, connection in list(self._connections.items()):
            if endpoint not in endpoints or time.monotonic() > connection.renew_at:
                self._connections.pop(endpoint).close()
                if connection.accepted or endpoint not in self._news:
                    self._note(endpoint, "it does not answer; trying again")
        self._news = {
            endpoint: news for endpoint, news in self._news.items() if endpoint in endpoints
        }
        for endpoint in endpoints - self._connections.keys():
            self._connections[endpoint] = _Connection(self._context, endpoint, self._keys)
        for connection in self._connections.values():
            if connection.refusal is None:
                connection.send(protocol.Hello(tuple(self._parsers)))

    def _turn(self) -> None:
        poller = zmq.Poller()
        for connection in self._connections.values():
            poller.register(connection.socket, zmq.POLLIN)
            poller.register(connection.handshakes.monitor, zmq.POLLIN)
        if not self._connections:
            time.sleep(_POLL_MILLISECONDS / 1000)
        readable = dict(poller.poll(_POLL_MILLISECONDS))
        for connection in self._connections.values():
            if connection.socket in readable:
                try:
                    self._hear(connection, protocol.decode(connection.socket.recv_multipart()))
                except wire.WireError as error:
                    self._note_refusal(connection, str(error))
            if connection.handshakes.monitor in readable:
                cause, sure = connection.handshakes.take_fault()
                if sure:
                    self._note_refusal(connection, cause)
                else:  # so does a proxy whose daemon is not up yet
                    self._note(connection.endpoint, f"{cause}; trying again")
        self.accepted = any(connection.accepted for connection in self._connections.values())
        self.turned_at = time.monotonic()

    def _hear(self, connection: _Connection, message: protocol.Message) -> None:
        if isinstance(message, protocol.Parcel):
            outcome = do_job(self._parsers, message.job, patches.paste(message))
            connection.send(protocol.Answer(message.number, outcome))
        elif isinstance(message, protocol.Verdict) and message.refusal is not None:
            self._note_refusal(connection, message.refusal)
            return
        elif isinstance(message, protocol.Verdict):
            self._note(connection.endpoint, "joined", logging.INFO)
        connection.accepted = not isinstance(message, protocol.Goodbye)
        connection.renew_at = time.monotonic() + _SILENCE_SECONDS

    def _note_refusal(self, connection: _Connection, cause: str) -> None:
        connection.accepted, connection.refusal = False, cause
        connection.renew_at = time.monotonic() + _REFUSED_SECONDS
        if len(self._connections) > 1:  # or else it is about to be the command's error
            self._note(connection.endpoint, f"refused: {cause}")

    def _note(self, endpoint: str, news: str, level: int = logging.WARNING) -> None:
        if self._news.get(endpoint) != news:
            self._news[endpoint] = news
            log.log(level, "%s: %s", endpoint, news)

    def _give_up_if_unwanted(self) -> None:
        """Amid an upgrade some daemons refuse and others do not, so give those time to answer."""
        refused = [own for own in self._connections.values() if own.refusal is not None]
        if self.accepted or not refused:
            self._wanted_at = time.monotonic()
        elif (
            len(refused) == len(self._connections)
            or time.monotonic() - self._wanted_at > _SILENCE_SECONDS
        ):
            raise CommandError(f"{refused[0].endpoint} refused this worker: {refused[0].refusal}")

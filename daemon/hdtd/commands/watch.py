"""`hdtd watch`: the PUB socket as JSON lines."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

import msgpack
import zmq

from hdtd.commands.common import print_message
from hdtd.errors import CommandError
from hdtd.keys import ClientKeys
from hdtd.sockets import Handshakes, connect

log = logging.getLogger(__name__)

_QUIET_SECONDS = 5.0
_MOST_BYTES = 2**26


@contextlib.contextmanager
def subscription(
    endpoint: str, topics: Sequence[str], keys: ClientKeys | None = None
) -> Iterator[zmq.Socket[bytes]]:
    """Open a SUB socket that notices a dead link and reconnects."""
    with _subscriber(topics) as socket:
        connect(socket, endpoint, keys)
        yield socket


def print_messages(
    endpoint: str, topics: Sequence[str], count: int | None, keys: ClientKeys | None
) -> None:
    """Print `count` messages, or all until Ctrl-C."""
    with (
        _subscriber(topics) as socket,
        contextlib.closing(Handshakes(socket)) as handshakes,
        contextlib.suppress(KeyboardInterrupt),
    ):
        connect(socket, endpoint, keys)
        printed = 0
        patience: float | None = _QUIET_SECONDS
        while printed != count:
            readable, _, _ = zmq.select([socket, handshakes.monitor], [], [], patience)
            if not readable:
                log.info("nothing from %s yet; still listening", endpoint)
            elif socket in readable:
                _print_next(socket, endpoint)
                printed += 1
            else:
                cause, sure = handshakes.take_fault()
                if sure or not printed:
                    advice = "" if keys else "; give --key and --server-key"
                    raise CommandError(f"{endpoint} refused this client: {cause}{advice}")
            patience = None


@contextlib.contextmanager
def _subscriber(topics: Sequence[str]) -> Iterator[zmq.Socket[bytes]]:
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10000
        socket.maxmsgsize = _MOST_BYTES
        for topic in topics:
            socket.subscribe(topic)
        yield socket


def _print_next(socket: zmq.Socket[bytes], endpoint: str) -> None:
    try:
        topic, body = socket.recv_multipart()
        print_message(topic.decode(), msgpack.unpackb(body))
    except (ValueError, TypeError) as error:
        raise CommandError(f"{endpoint} does not publish hdtd's messages") from error

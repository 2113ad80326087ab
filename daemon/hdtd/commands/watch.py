"""`hdtd watch`: the PUB socket as JSON lines."""

import contextlib
import itertools
import logging
from collections.abc import Iterator, Sequence

import msgpack
import zmq

from hdtd.commands.common import print_message
from hdtd.errors import CommandError, UsageError

log = logging.getLogger(__name__)

_QUIET_MILLISECONDS = 5000


@contextlib.contextmanager
def subscription(endpoint: str, topics: Sequence[str]) -> Iterator[zmq.Socket[bytes]]:
    """Open a SUB socket that notices a dead link and reconnects."""
    with zmq.Context() as context, context.socket(zmq.SUB) as socket:
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10000
        for topic in topics:
            socket.subscribe(topic)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise UsageError(
                f"expected an endpoint such as tcp://127.0.0.1:5556, got {endpoint!r}"
            ) from error
        yield socket


def print_messages(endpoint: str, topics: Sequence[str], count: int | None) -> None:
    """Print `count` messages, or all until Ctrl-C."""
    with subscription(endpoint, topics) as socket, contextlib.suppress(KeyboardInterrupt):
        if not socket.poll(_QUIET_MILLISECONDS):
            log.info("nothing from %s yet; still listening", endpoint)
        for _ in itertools.islice(itertools.count(), count):
            try:
                topic, body = socket.recv_multipart()
                print_message(topic.decode(), msgpack.unpackb(body))
            except (ValueError, TypeError) as error:
                raise CommandError(f"{endpoint} does not publish hdtd's messages") from error

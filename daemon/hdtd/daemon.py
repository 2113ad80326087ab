"""The daemon's life: bind, run the hub until the sources end or a signal comes, and clean up."""

import contextlib
import errno
import logging
import signal
import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import msgpack
import zmq

from hdtd.config import Config
from hdtd.errors import AddressError, CommandError
from hdtd.events.office import Office
from hdtd.hub import Hub
from hdtd.messages import Message
from hdtd.metrics import Metrics
from hdtd.web.api import Api
from hdtd.web.audience import Audience
from hdtd.web.server import listen, serving

log = logging.getLogger(__name__)

_FLUSH_MILLISECONDS = 1000


class Daemon(contextlib.AbstractContextManager["Daemon"]):
    """Making one binds its addresses; `run` starts its children; leaving the block ends all.

    Attributes:
        endpoint: Where the PUB socket is bound, with its true port.
        url: Where HTTP is served, likewise.
    """

    def __init__(self, config: Config) -> None:
        self._stopping = False
        self._between_turns, self._publishing = threading.Lock(), threading.Lock()
        with contextlib.ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, self._on_signal))
            listener = stack.enter_context(listen(config.http))
            # A second bind would silently take over an ipc path, so each run has a private folder.
            # It is under /tmp because such a path may have only about a hundred characters.
            short = len(tempfile.gettempdir()) < 60
            folder = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="hdtd-", dir=None if short else "/tmp")
            )
            context = stack.enter_context(zmq.Context())
            self._publisher = stack.enter_context(context.socket(zmq.PUB))
            self._bind_publisher(config.publish.bind)
            router = stack.enter_context(context.socket(zmq.ROUTER))
            router.linger, router.rcvhwm = 0, 8
            router.bind(f"ipc://{folder}/hub")

            metrics = Metrics()
            self._audience = Audience(previews=not config.privacy.pseudonymous)
            office = stack.enter_context(Office(config, self._broadcast, metrics))
            self._hub = Hub(config, router, office, self._audience, metrics)
            stack.callback(self._hub.close)
            api = Api(config, self._hub, office, self._audience)
            self.url = stack.enter_context(
                serving(config, listener, api, self._hub, metrics, self._between_turns)
            )
            self.endpoint = self._publisher.getsockopt_string(zmq.LAST_ENDPOINT)
            self._resources = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def run(self, carry_on: Callable[[], bool] = lambda: True) -> None:
        """Turn the hub until the sources end, a signal comes, or `carry_on` says not to.

        Raises:
            CommandError: No worker can start, or every source has ended and one of them failed.
        """
        log.info("publishing on %s, metrics at %s/metrics", self.endpoint, self.url)
        log.info("the live page is at %s/", self.url)
        while not (self._stopping or self._hub.finished) and carry_on():
            self._hub.wait()
            with self._between_turns:
                self._hub.turn()
        failed = [lane for lane in self._hub.lanes if lane.status.reason]
        if self._hub.finished and failed:
            raise CommandError(
                "; ".join(f"{lane.camera.source.address}: {lane.status.reason}" for lane in failed)
            )

    def _on_signal(self, *_: object) -> None:
        self._stopping = True

    def _bind_publisher(self, endpoint: str) -> None:
        self._publisher.linger, self._publisher.ipv6 = _FLUSH_MILLISECONDS, "[" in endpoint
        if endpoint.startswith("ipc://") and _is_taken(Path(endpoint.removeprefix("ipc://"))):
            raise AddressError(f"cannot publish on {endpoint}: that path is already in use")
        try:
            self._publisher.bind(endpoint.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            raise AddressError(
                f"cannot publish on {endpoint}: {zmq.strerror(error.errno or 0)}"
            ) from error

    def _broadcast(self, topic: str, message: Message) -> None:
        frames = [topic.encode(), msgpack.packb(message)]
        with self._publishing:  # the store's thread sends events
            if not self._publisher.closed:
                self._publisher.send_multipart(frames)
        self._audience.tell(message)


def _is_taken(path: Path) -> bool:
    """Say whether binding would replace a file or a live socket, which ZeroMQ does silently."""
    if not path.is_socket():
        return path.exists()
    with socket.socket(socket.AF_UNIX) as probe:
        probe.settimeout(1)
        return probe.connect_ex(str(path)) != errno.ECONNREFUSED

"""The daemon's life: bind, run the hub until the sources end or a signal comes, and clean up."""

import contextlib
import logging
import signal
import tempfile
import threading
from collections.abc import Callable

import msgpack
import zmq

from hdtd import wire
from hdtd.config import Config
from hdtd.errors import CommandError
from hdtd.events.office import Office
from hdtd.hub import Hub
from hdtd.messages import Message
from hdtd.metrics import Metrics
from hdtd.reloading import Reloader
from hdtd.remote.gateway import Gateway
from hdtd.sockets import Server
from hdtd.systemd import Notifier
from hdtd.web.api import Api
from hdtd.web.audience import Audience
from hdtd.web.server import listen, serving

log = logging.getLogger(__name__)

_FLUSH_MILLISECONDS = 1000
_MOST_SUBSCRIPTION_BYTES = 4096


class Daemon(contextlib.AbstractContextManager["Daemon"]):
    """Making one binds its addresses; `run` starts its children; leaving the block ends all.

    Args:
        config: What to run.
        read_again: Gives the configuration on SIGHUP. Without it, that signal stops the daemon.

    Attributes:
        endpoint: Where the PUB socket is bound, with its true port.
        url: Where HTTP is served, likewise.
    """

    def __init__(self, config: Config, read_again: Callable[[], Config] | None = None) -> None:
        self._stopping = self._hung_up = False
        self._between_turns = threading.Lock()
        self._notifier, metrics = Notifier(), Metrics()
        with contextlib.ExitStack() as stack:

            def handle(number: int, handler: Callable[..., None]) -> None:
                stack.callback(signal.signal, number, signal.signal(number, handler))

            # These come first and so go last: no signal may cut short the storing of events.
            handle(signal.SIGINT, self._stop)
            handle(signal.SIGTERM, self._stop)
            if read_again is not None:
                handle(signal.SIGHUP, self._hang_up)
            elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
                handle(signal.SIGHUP, self._stop)
            listener = stack.enter_context(listen(config.http))
            publisher = stack.enter_context(
                Server(
                    zmq.PUB, config.publish, purpose="publish", most_bytes=_MOST_SUBSCRIPTION_BYTES
                )
            )
            self._publisher, self.endpoint = publisher, publisher.endpoint
            publisher.socket.linger = _FLUSH_MILLISECONDS
            self._servers = {"publish": publisher}
            gateway = None
            if config.remote_workers is not None:
                gateway = stack.enter_context(Gateway(config.remote_workers, metrics))
                self._servers["remote_workers"] = gateway.server
            router = _bind_router(stack)

            self._audience = Audience(previews=not config.privacy.pseudonymous)
            office = stack.enter_context(Office(config, self._broadcast, metrics))
            self._hub = Hub(config, router, gateway, office, self._audience, metrics)
            stack.callback(self._hub.close)
            self._reloader = Reloader(
                config,
                read_again or (lambda: config),
                hub=self._hub,
                office=office,
                servers=self._servers,
                metrics=metrics,
                notifier=self._notifier,
            )
            api = Api(config, self._hub, office, self._audience)
            self.url = stack.enter_context(
                serving(config, listener, api, self._hub, metrics, self._between_turns)
            )
            self._resources = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._notifier.stopping()
        self._resources.close()

    def run(self, carry_on: Callable[[], bool] = lambda: True) -> None:
        """Turn the hub until the sources end, a signal comes, or `carry_on` says not to.

        Raises:
            CommandError: No worker can start, or every source has ended and one of them failed.
        """
        log.info("publishing on %s, metrics at %s/metrics", self.endpoint, self.url)
        log.info("the live page is at %s/", self.url)
        if server := self._servers.get("remote_workers"):
            log.info("workers may join at %s", server.endpoint)
        hub, started = self._hub, False
        while not (self._stopping or hub.finished) and carry_on():
            hub.wait()
            if self._hung_up:
                self._hung_up = False
                self._reloader.request()
            with self._between_turns:
                hub.turn()
                if started:
                    self._reloader.turn()
                elif started := hub.pool.warm:
                    self._notifier.ready()
            self._notifier.reassure(hub.turned_at)
        failed = [lane for lane in hub.lanes if lane.status.reason]
        if hub.finished and failed:
            raise CommandError(
                "; ".join(f"{lane.camera.source.address}: {lane.status.reason}" for lane in failed)
            )

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _hang_up(self, *_: object) -> None:
        self._hung_up = True

    def _broadcast(self, topic: str, message: Message) -> None:
        body, socket = msgpack.packb(message), self._publisher.socket
        with self._publisher.lock:  # the store's thread sends events
            if not socket.closed:
                socket.send(topic.encode(), zmq.SNDMORE)
                socket.send(body)
        self._audience.tell(message)


def _bind_router(stack: contextlib.ExitStack) -> zmq.Socket[bytes]:
    """Return the socket for the hub's children, which lasts as long as the stack."""
    # A second bind would silently take over an ipc path, so each run has a private folder.
    # It is under /tmp because such a path may have only about a hundred characters.
    short = len(tempfile.gettempdir()) < 60
    folder = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="hdtd-", dir=None if short else "/tmp")
    )
    context = stack.enter_context(zmq.Context())
    router: zmq.Socket[bytes] = stack.enter_context(context.socket(zmq.ROUTER))
    router.linger, router.rcvhwm, router.maxmsgsize = 0, 8, wire.MOST_FRAME_BYTES
    router.bind(f"ipc://{folder}/hub")
    return router

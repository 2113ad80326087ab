"""The HTTP server, on a thread of its own so that no client can hold up the frames."""

import asyncio
import contextlib
import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest

from hdtd.config import Config
from hdtd.errors import AddressError
from hdtd.hub import Hub
from hdtd.metrics import Metrics
from hdtd.sections import host_and_port
from hdtd.web.api import Api, add_api
from hdtd.web.guard import MAX_BODY_BYTES, Guard
from hdtd.web.settings import HttpSection
from hdtd.web.tokens import Token

log = logging.getLogger(__name__)

_STALLED_SECONDS = 5.0
_MOST_CONNECTIONS = 200


def listen(http: HttpSection) -> socket.socket:
    """Bind the address, so that a taken port is refused before anything starts."""
    address = http.bind
    host, port = host_and_port(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        both = host == "::" and socket.has_dualstack_ipv6()
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise AddressError(f"cannot serve HTTP on {address}: {cause}") from error


def _make_app(hub: Hub, metrics: Metrics, between_turns: threading.Lock) -> web.Application:
    """Return the routes. A scrape takes the hub's lock, so that its frame counts balance."""

    async def scrape(_: web.Request) -> web.Response:
        if not between_turns.acquire(timeout=1):
            return web.Response(status=503, text="the hub has stalled\n")
        try:
            families = list(metrics.registry.collect())
        finally:
            between_turns.release()
        body = generate_latest(_Snapshot(families))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def health(_: web.Request) -> web.Response:
        return _verdict(time.monotonic() - hub.turned_at < _STALLED_SECONDS, "the hub has stalled")

    async def readiness(_: web.Request) -> web.Response:
        return _verdict(hub.workers_ready > 0, "no worker is ready")

    app = web.Application(client_max_size=MAX_BODY_BYTES)
    routes = {"/metrics": scrape, "/healthz": health, "/readyz": readiness}
    app.add_routes(web.get(path, handler) for path, handler in routes.items())
    return app


@contextlib.contextmanager
def serving(
    config: Config,
    listener: socket.socket,
    api: Api,
    hub: Hub,
    metrics: Metrics,
    between_turns: threading.Lock,
) -> Iterator[str]:
    """Serve on a bound socket for the length of the block, and give the page's address."""
    app = _make_app(hub, metrics, between_turns)
    add_api(app, api)
    token = Token.of(config)
    Guard(config.http, token).install(app)
    if token is not None:
        log.info("the page and the API ask for the token in %s", token.place)
    log.addFilter(_is_our_fault)
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=log,
        auto_decompress=False,
        lingering_time=1,
        shutdown_timeout=0.2,
    )
    loop.run_until_complete(runner.setup())
    server = loop.run_until_complete(loop.create_server(lambda: _admit(runner), sock=listener))
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        host = config.http.bind.rpartition(":")[0]
        host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)  # as browsers need
        yield f"http://{host}:{listener.getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(2)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _admit(runner: web.AppRunner) -> web.RequestHandler:
    """Take a connection, closing the oldest: idle ones must not use up the hub's open files."""
    assert runner.server is not None
    for connection in runner.server.connections[: 1 - _MOST_CONNECTIONS]:
        if connection.transport is not None:
            connection.transport.abort()
    return runner.server()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Leave out malformed requests, whose tracebacks quote them, plates and tokens too."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError | web.RequestPayloadError)


@dataclass(frozen=True, slots=True)
class _Snapshot:
    """Metrics already collected, to be formatted without the lock."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _verdict(good: bool, fault: str) -> web.Response:
    return web.Response(text="ok\n") if good else web.Response(status=503, text=f"{fault}\n")

"""The HTTP server, on a thread of its own so that no client can hold up the frames."""

import asyncio
import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest

from hdtd.config import Config
from hdtd.errors import AddressError
from hdtd.hub import Hub
from hdtd.metrics import Metrics
from hdtd.sections import host_and_port
from hdtd.web.api import Api, add_api
from hdtd.web.settings import HttpSection

_STALLED_SECONDS = 5.0


def listen(http: HttpSection) -> socket.socket:
    """Bind the address, so that a taken port is refused before anything starts."""
    address = http.bind
    host, port = host_and_port(address)
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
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

    app = web.Application()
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
    loop = asyncio.new_event_loop()
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.2)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.SockSite(runner, listener).start())
    thread = threading.Thread(target=loop.run_forever, name="http", daemon=True)
    thread.start()
    try:
        yield f"http://{config.http.bind.rpartition(':')[0]}:{listener.getsockname()[1]}"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(2)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@dataclass(frozen=True, slots=True)
class _Snapshot:
    """Metrics already collected, to be formatted without the lock."""

    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def _verdict(good: bool, fault: str) -> web.Response:
    return web.Response(text="ok\n") if good else web.Response(status=503, text=f"{fault}\n")

"""`hdtd worker`: lend this host's CPU to daemons elsewhere."""

import contextlib
import http.server
import logging
import signal
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from hdtd.commands.common import load_parser
from hdtd.errors import AddressError, UsageError
from hdtd.keys import ClientKeys
from hdtd.logs import background_logging
from hdtd.models import describe
from hdtd.remote.client import Client, Directory
from hdtd.sections import host_and_port
from hdtd.sockets import tcp_address

log = logging.getLogger(__name__)

_STALLED_SECONDS = 30.0


def run_worker(
    endpoints: Sequence[str], keys: ClientKeys, names: Sequence[str], probes_at: str | None
) -> None:
    """Work until SIGTERM or Ctrl-C."""
    try:
        addresses = [tcp_address(endpoint) for endpoint in endpoints]
        probe_address = None if probes_at is None else host_and_port(probes_at)
    except ValueError as error:
        raise UsageError(str(error)) from error
    client: Client | None = None
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set() if client else sys.exit(0))
    probes: dict[str, Callable[[], bool]] = {
        "/healthz": lambda: not client or time.monotonic() - client.turned_at < _STALLED_SECONDS,
        "/readyz": lambda: client is not None and client.accepted,
    }
    serving = _serving(probe_address, probes) if probe_address else contextlib.nullcontext()
    with background_logging(), serving:
        parsers = {}
        for name in names:
            parser, digest = load_parser(name), describe(name).digest
            parser.warm_up()
            parsers[digest] = parser
            log.info("loaded %s with SHA-256 %s", parser.kind, digest[:12])
        client = Client(Directory(addresses), keys, parsers)
        client.serve(lambda: not stopping.is_set())


@contextlib.contextmanager
def _serving(address: tuple[str, int], probes: Mapping[str, Callable[[], bool]]) -> Iterator[None]:
    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = 5

        def do_GET(self) -> None:
            probe = probes.get(self.path)
            self.send_response(404 if probe is None else 200 if probe() else 503)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):  # HTTPServer would look its own name up
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise AddressError(f"cannot serve probes on port {address[1]}: {error.strerror}") from error
    with server:
        threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
        log.info("probes are on port %d", server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()

"""SIGHUP: read the configuration again, and put it in force only if all of it is good."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from hdtcore import ModelError
from hdtd.config import Config
from hdtd.errors import CommandError, redact
from hdtd.events.lists import Lists
from hdtd.events.office import Office
from hdtd.hub import Hub
from hdtd.metrics import Metrics
from hdtd.models import Models
from hdtd.sockets import Server
from hdtd.systemd import Notifier

log = logging.getLogger(__name__)

_RELOADABLE = ("cameras", "lists", "daemon.workers", "publish.clients", "remote_workers.clients")


@dataclass(frozen=True, slots=True)
class _Candidate:
    config: Config
    models: Models
    lists: Lists


class Reloader:
    """Reads on a thread and tries new models in a worker, so that the frames never wait.

    Args:
        config: The one that the daemon started with.
        read: Reads the file again.
        servers: The bound sockets, by the name of their table.
    """

    def __init__(
        self,
        config: Config,
        read: Callable[[], Config],
        *,
        hub: Hub,
        office: Office,
        servers: dict[str, Server],
        metrics: Metrics,
        notifier: Notifier,
    ) -> None:
        self._first = self._last = config
        self._read, self._hub, self._office, self._servers = read, hub, office, servers
        self._metrics, self._notifier = metrics, notifier
        self._wanted = False
        self._reading: Future[_Candidate] | None = None

    def request(self) -> None:
        """Ask for a reload."""
        self._wanted = True

    def turn(self) -> None:
        """Take a reload as far as it can go without waiting."""
        if self._reading is None and self._wanted:
            self._wanted, self._reading = False, Future()
            self._notifier.reloading()
            threading.Thread(target=self._prepare, args=[self._reading], daemon=True).start()
        if self._reading is None or not self._reading.done():
            return
        try:
            candidate = self._reading.result()
            if not self._hub.pool.can_load(candidate.models):
                return
            self._office.adopt(candidate.config, candidate.lists)
        except (CommandError, ModelError, OSError) as error:
            self._hub.pool.end_trial()
            log.error("not reloaded; the old configuration stays in force: %s", redact(str(error)))
            self._finish("refused")
        else:
            self._apply(candidate)

    def _prepare(self, future: Future[_Candidate]) -> None:
        try:
            config = self._read()
            lists = Lists(config.lists, self._metrics)
            future.set_result(_Candidate(config, config.models(), lists))
        except (CommandError, ModelError, OSError) as error:
            future.set_exception(error)
        except Exception as error:  # no file may bring down a daemon that works
            future.set_exception(CommandError(f"reading it raised {type(error).__name__}"))

    def _apply(self, candidate: _Candidate) -> None:
        config, old, new = candidate.config, self._last.cameras, candidate.config.cameras
        self._hub.adopt(config, candidate.models)
        for table, server in self._servers.items():
            if (section := getattr(config, table)) is not None and section.clients is not None:
                server.admit(section.clients)
        self._last = config
        log.info(
            "reloaded; cameras: %d added, %d changed, %d removed",
            len(new.keys() - old.keys()),
            sum(new[name] != old[name] for name in new.keys() & old.keys()),
            len(old.keys() - new.keys()),
        )
        if waiting := needing_restart(self._first, config):
            log.warning("these changes need a restart: %s", ", ".join(waiting))
        self._finish("needs_restart" if waiting else "applied")

    def _finish(self, outcome: str) -> None:
        self._reading = None
        self._metrics.reloads[outcome].inc()
        self._metrics.reload_ok.set(outcome == "applied")
        self._notifier.ready()


def needing_restart(running: Config, new: Config) -> list[str]:
    """Return the tables and keys that differ, and that a running daemon cannot change."""
    changed = []
    for (table, ours), (_, theirs) in zip(running, new, strict=True):
        if isinstance(ours, dict) or ours is None or theirs is None:
            changed += [table] * (ours != theirs)
        else:
            pairs = zip(ours, theirs, strict=True)
            changed += [f"{table}.{key}" for (key, old), (_, now) in pairs if old != now]
    return [name for name in changed if name not in _RELOADABLE]

"""The lists of known plates in force, read again whenever their files change."""

import logging
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path

from hdtcore import DataError
from hdtcore.lists import Entry, PlateList, read_list
from hdtd.errors import UsageError
from hdtd.metrics import Metrics
from hdtd.sections import ListSection

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.3
_PROBLEMS_LOGGED = 20


class Lists:
    """Every list by name. Making it only reads the files; `start` reports and watches them.

    Attributes:
        faults: Why a list's file is not the one in force.
    """

    def __init__(self, sections: Mapping[str, ListSection], metrics: Metrics) -> None:
        self.in_force: dict[str, PlateList] = {}
        self.faults = dict.fromkeys(sections, "")
        self._paths, self._metrics = {name: own.file for name, own in sections.items()}, metrics
        self._read = {name: _signature(path) for name, path in self._paths.items()}
        for name, path in self._paths.items():
            try:
                self.in_force[name] = read_list(path)
            except DataError as error:
                raise UsageError(f"lists.{name}: {error}") from error
        self._stopping = threading.Event()

    def start(self) -> None:
        """Report the lists, and follow their files."""
        for name in self.in_force:
            self._report(name)
        if self.in_force:
            threading.Thread(target=self._watch, name="lists", daemon=True).start()

    def find(
        self, names: Iterable[str], spellings: Iterable[str], time: float
    ) -> tuple[str, Entry] | None:
        """Return the first of these lists that has a valid entry for a plate, and the entry."""
        # Amid a reload, a camera may still name a list that has just gone.
        known = (name for name in names if name in self.in_force)
        found = ((name, self.in_force[name].find(spellings, time)) for name in known)
        return next(((name, entry) for name, entry in found if entry), None)

    def close(self) -> None:
        """Stop watching."""
        self._stopping.set()

    def _report(self, name: str) -> None:
        plates = self.in_force[name]
        log.info("list %s: %d plates, %d problems", name, len(plates.entries), len(plates.problems))
        for problem in plates.problems[:_PROBLEMS_LOGGED]:
            log.warning("list %s: %s", name, problem)
        self._metrics.list_entries.labels(name).set(len(plates.entries))
        self._metrics.list_problems.labels(name).set(len(plates.problems))
        self._metrics.list_ok.labels(name).set(1)

    def _watch(self) -> None:
        before = dict(self._read)
        while not self._stopping.wait(_POLL_SECONDS):
            for name, path in self._paths.items():
                now = _signature(path)
                # A file that is still being written may end in half a plate.
                if now == before[name] != self._read[name]:
                    self._read[name] = now
                    try:
                        self.in_force[name], self.faults[name] = read_list(path), ""
                        self._report(name)
                    except DataError as error:
                        self.faults[name] = str(error)
                        self._metrics.list_ok.labels(name).set(0)
                        log.error("list %s: %s; the last good list stays in force", name, error)
                before[name] = now


def _signature(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ctime_ns, status.st_size, status.st_ino

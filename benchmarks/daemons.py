"""A real daemon on loopback, for the benchmarks that watch one from outside."""

import contextlib
import json
import re
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from timing import HDTD  # isort: skip
import psutil
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

ROLES = ("capture", "hub", "worker")

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_ADDRESSES = re.compile(r"publishing on (\S+), metrics at (\S+)/metrics")


@dataclass(frozen=True, slots=True)
class Daemon:
    """One that is running. `folder` holds its `hdtd.toml`, `log` and `state`."""

    process: psutil.Popen
    folder: Path
    endpoint: str
    url: str

    def get(self, path: str) -> bytes:
        """Return the body of an HTTP answer."""
        with _DIRECT.open(self.url + path, timeout=10) as response:
            return bytes(response.read())

    def samples(self) -> Iterator[Sample]:
        """Yield every series of one scrape."""
        for family in text_string_to_metric_families(self.get("/metrics").decode()):
            yield from family.samples

    def metrics(self) -> dict[str, float]:
        """Return each metric's sum over its labels, and 0 for any other name."""
        totals: dict[str, float] = defaultdict(float)
        for sample in self.samples():
            totals[sample.name] += sample.value
        return totals

    def processes(self, role: str | None = None) -> list[psutil.Process]:
        """Return the hub and its children, or those of one role."""
        found = []
        for process in (self.process, *self.process.children()):
            with contextlib.suppress(psutil.NoSuchProcess):
                found += [process] * (role is None or self.role_of(process) == role)
        return found

    def role_of(self, process: psutil.Process) -> str | None:
        """Return one of ROLES, or None for a child that has not started its module yet."""
        if process is self.process:
            return "hub"
        words = process.cmdline()
        return next((role for role in ROLES if f"hdtd.{role}" in words), None)

    def cpu_seconds(self, role: str | None = None) -> float:
        """Return the processor time that those processes have used so far."""
        return sum(sum(process.cpu_times()[:2]) for process in self.processes(role))


def heap_mebibytes(process: psutil.Process) -> float:
    """Return its memory without mapped files, which are shared and may be evicted."""
    memory = process.memory_info()
    return float(memory.rss - memory.shared) / 2**20


def looping_camera(name: str, clip: Path) -> str:
    """Return the table of a camera that repeats a file. More of its keys may follow."""
    source = json.dumps(str(clip.resolve()), ensure_ascii=False)
    return f"[cameras.{name}]\nsource = {source}\nloop = true\n"


@contextlib.contextmanager
def run_daemon(settings: str, *, workers: int | None = None) -> Iterator[Daemon]:
    """Run a daemon with these tables of a configuration, on free ports and with new state."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "hdtd.toml").write_text(
            '[publish]\nbind = "tcp://127.0.0.1:0"\n[http]\nbind = "127.0.0.1:0"\n'
            + '[daemon]\nstate_dir = "state"\n'
            + (f"workers = {workers}\n" if workers else "")
            + settings
        )
        with (folder / "log").open("w") as log:
            process = psutil.Popen([*HDTD, "run", str(folder / "hdtd.toml")], stderr=log)
        try:
            while not (found := _ADDRESSES.search((folder / "log").read_text())):
                if process.poll() is not None:
                    raise RuntimeError((folder / "log").read_text())
                time.sleep(0.01)
            yield Daemon(process, folder, found[1], found[2])
        finally:
            if process.poll() is None:
                process.terminate()
                process.wait()

"""Four RTSP cameras of rendered traffic, with random kills and outages. Does anything leak?

    python benchmarks/soak.py [--minutes 30] [--seed 0]

It needs Linux and mediamtx, and exits with 1 if a mark is missed. Killing a process would hide
its leak, so one capture process and one worker are spared, and judged like the hub. The first
fifth of the time is warm-up; growth is from the median of the second fifth to that of the last.
"""

import argparse
import contextlib
import json
import random
import shutil
import signal
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import HDTD, json_lines  # isort: skip
import msgpack
import psutil
import zmq

from daemons import Daemon, heap_mebibytes, run_daemon
from hdtcore.plates.alphabet import fold
from hdtd.commands.watch import subscription
from hdtd.traffic import RATE, Traffic
from rtsp import PASSWORD, USERNAME, Publisher, Server, encode

CAMERAS = {"north": "h264", "east": "hevc", "south": "h264", "west": "hevc"}
WORKERS = 2
CLIP_SECONDS = 16
MOST_GROWTH = 0.05
_FATES = ("parsed_total", "skipped_total", "dropped_total", "in_flight")


class Watch:
    """A running daemon, and all that has been seen of it."""

    def __init__(self, daemon: Daemon, socket: zmq.Socket[bytes]) -> None:
        self._daemon, self._socket = daemon, socket
        self.events: list[dict[str, Any]] = []
        self.spared: dict[str, psutil.Process] = {}
        self.usage: defaultdict[tuple[str, str], list[tuple[float, float]]] = defaultdict(list)
        self.scrapes = self.unbalanced = 0

    def children(self, kind: str) -> list[psutil.Process]:
        """Return the capture processes, or the workers."""
        return self._daemon.processes(kind)

    def scrape(self) -> Counter[tuple[str, str]]:
        """Return each metric by its name and camera, and check that the frames add up."""
        totals = Counter[tuple[str, str]]()
        for name, labels, value, *_ in self._daemon.samples():
            if name.endswith(("_total", "_in_flight", "_up", "_ready")):
                totals[name.removeprefix("hdtd_"), labels.get("camera", "")] += int(value)
        self.scrapes += 1
        self.unbalanced += any(
            totals["frames_captured_total", name]
            != sum(totals[f"frames_{fate}", name] for fate in _FATES)
            for name in CAMERAS
        )
        return totals

    def is_whole(self) -> bool:
        """Say whether every camera is live and every worker ready."""
        totals = self.scrape()
        return totals["workers_ready", ""] == WORKERS and all(
            totals["source_up", name] for name in CAMERAS
        )

    def listen(self, seconds: float) -> None:
        """Collect the events that come in so long."""
        end = time.monotonic() + seconds
        while self._socket.poll(round(1000 * max(0, end - time.monotonic()))):
            self.events.append(msgpack.unpackb(self._socket.recv_multipart()[1]))

    def wait(self, seconds: float) -> None:
        """Let time pass, with a scrape each second."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.listen(min(left, 1))
            self.scrape()

    def wait_until_whole(self, patience: float) -> None:
        """Wait for the daemon to start or to mend itself."""
        end = time.monotonic() + patience
        while not self.is_whole():
            if time.monotonic() > end:
                raise SystemExit(f"FAILED: a camera or worker is still down after {patience:g} s")
            self.listen(0.5)

    def measure(self, progress: float) -> None:
        """Note memory and open files. The daemon should be whole, so that like meets like."""
        groups = {f"spared {kind}": [own] for kind, own in self.spared.items()}
        groups |= {"hub": [self._daemon.process], "all": self._daemon.processes()}
        for name, group in groups.items():
            self.usage[name, "MiB of heap"].append((progress, sum(map(heap_mebibytes, group))))
            self.usage[name, "open files"].append((progress, sum(own.num_fds() for own in group)))


class Mischief:
    """The faults. Each lasts a random time, and is then undone."""

    def __init__(self, watch: Watch, server: Server, feeds: list[Publisher], seed: int) -> None:
        self._watch, self._server, self._feeds = watch, server, feeds
        self._random = random.Random(seed)
        self.faults: dict[str, Callable[[], None]] = {
            f"{harm.name} of a {kind}": partial(self._signal, kind, harm)
            for kind in ("capture", "worker")
            for harm in (signal.SIGKILL, signal.SIGSTOP)
        }
        self.faults |= {
            "camera hangs up": partial(self._set, "online", False),
            "camera stalls": partial(self._set, "stalled", True),
            "camera loses frames": partial(self._set, "spoil", self._lose_some),
            "camera's clock steps": partial(self._set, "shift", -20),
            "server dies": self._kill_server,
        }

    def deal(self) -> Iterator[str]:
        """Yield the faults' names in shuffled rounds, so that a short run meets them all."""
        while True:
            yield from self._random.sample(list(self.faults), len(self.faults))

    def _signal(self, kind: str, harm: signal.Signals) -> None:
        victims = [own for own in self._watch.children(kind) if own != self._watch.spared[kind]]
        victim = self._random.choice(victims)
        victim.send_signal(harm)
        for _ in range(60):
            self._watch.wait(0.5)
            if not victim.is_running():
                return
        raise SystemExit(f"FAILED: a {kind} was not replaced after {harm.name}")

    def _set(self, setting: str, value: object) -> None:
        feed = self._random.choice(self._feeds)
        usual = getattr(feed, setting)
        setattr(feed, setting, value)
        self._watch.wait(self._random.uniform(2, 12))
        setattr(feed, setting, usual)

    def _lose_some(self, packet: bytes, place: int) -> bytes | None:
        return packet if place % 23 else None

    def _kill_server(self) -> None:
        self._server.stop()
        self._watch.wait(self._random.uniform(1, 6))
        self._server.start()


def soak(watch: Watch, mischief: Mischief, seconds: float) -> Counter[str]:
    """Deal one fault after another, and measure after each has mended. Return their counts."""
    watch.wait_until_whole(300)
    watch.spared = {kind: watch.children(kind)[0] for kind in ("capture", "worker")}
    began, dealt, faults = time.monotonic(), Counter[str](), mischief.deal()
    while (elapsed := time.monotonic() - began) < seconds:
        name = next(faults)
        print(f"{elapsed:5.0f} s  {name}", file=sys.stderr)
        dealt[name] += 1
        mischief.faults[name]()
        watch.wait_until_whole(60)
        watch.wait(3)  # a new process fills its buffers
        watch.wait_until_whole(60)
        watch.measure((time.monotonic() - began) / seconds)
    return dealt


def mark(met: bool, text: str) -> bool:
    """Print a line of the verdict."""
    print("ok    " if met else "FAILED", text)
    return met


def judge_usage(watch: Watch) -> Iterator[bool]:
    """Yield whether each process's memory and open files stayed flat."""
    for (name, unit), samples in watch.usage.items():
        early = [value for progress, value in samples if 0.2 <= progress < 0.4]
        late = [value for progress, value in samples if progress >= 0.8]
        if not early:
            yield mark(False, f"{name}, {unit}: too short a run to tell")
            continue
        before, after = statistics.median(early), statistics.median(late)
        growth = after / before - 1
        yield mark(
            growth < MOST_GROWTH, f"{name}: {before:.4g} to {after:.4g} {unit}, {growth:+.1%}"
        )


def judge_frames(watch: Watch) -> bool:
    """Say whether every frame captured was accounted for, in every scrape."""
    totals = watch.scrape()
    frames = ", ".join(
        f"{sum(totals[f'frames_{fate}', name] for name in CAMERAS)} {fate.removesuffix('_total')}"
        for fate in ("captured_total", *_FATES)
    )
    balanced = f"{watch.scrapes - watch.unbalanced} of {watch.scrapes} scrapes"
    return mark(not watch.unbalanced, f"frames balance in {balanced}: {frames}")


def judge_end(daemon: Daemon, watch: Watch, texts: dict[str, list[str]]) -> Iterator[bool]:
    """Stop the daemon. Yield whether it went quietly, and its store holds what it published."""
    daemon.process.terminate()
    status, log = daemon.process.wait(), (daemon.folder / "log").read_text()
    yield mark(status == 0 and "Traceback" not in log, "a clean exit, and no traceback in the log")
    watch.listen(1)
    kept = json_lines(HDTD, "events", "--state-dir", daemon.folder / "state")
    stored = {own["event_id"] for own in kept}
    published = {own["event_id"] for own in watch.events}
    yield mark(
        bool(stored) and stored == published and len(published) == len(watch.events),
        f"{len(watch.events)} events published and {len(stored)} stored: "
        f"{len(published - stored)} lost from the store, {len(stored - published)} unpublished",
    )
    confirmed = [own for own in watch.events if own["state"] == "confirmed"]
    texts = {name: [fold(text) for text in own] for name, own in texts.items()}
    wrong = Counter(
        own["text"] for own in confirmed if fold(own["text"]) not in texts[own["camera"]]
    )
    print(f"       {len(confirmed)} vehicles confirmed, {wrong.total()} misread", dict(wrong) or "")


def main() -> None:
    """Run the soak, and print its verdict."""
    options = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    options.add_argument("--minutes", type=float, default=30)
    options.add_argument("--seed", type=int, default=0)
    arguments = options.parse_args()
    if (program := shutil.which("mediamtx")) is None:
        raise SystemExit("mediamtx is not on the PATH; conda-forge has it")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server, feeds = stack.enter_context(Server(program, folder)), []
        settings, texts = "", {}
        server.start()
        for seed, (name, codec) in enumerate(CAMERAS.items()):
            traffic = Traffic(CLIP_SECONDS, seed)
            clip = encode(traffic.frames(), rate=RATE, keyframe_gap=RATE, codec=codec)
            feeds.append(stack.enter_context(Publisher(server.url(name), clip)))
            texts[name] = traffic.texts
            settings += f"[cameras.{name}]\nsource = {json.dumps(server.url(name))}\n"
            settings += f'username = "{USERNAME}"\npassword = {json.dumps(PASSWORD)}\n'
        daemon = stack.enter_context(run_daemon(settings, workers=WORKERS))
        watch = Watch(daemon, stack.enter_context(subscription(daemon.endpoint, ["vehicle/"])))
        passed = False
        try:
            mischief = Mischief(watch, server, feeds, arguments.seed)
            dealt = soak(watch, mischief, 60 * arguments.minutes)
            print(
                f"{dealt.total()} faults:", ", ".join(f"{name} ({n})" for name, n in dealt.items())
            )
            passed = all(
                [*judge_usage(watch), judge_frames(watch), *judge_end(daemon, watch, texts)]
            )
        finally:
            if not passed:
                print(
                    "The daemon's log:",
                    (daemon.folder / "log").read_text(),
                    sep="\n",
                    file=sys.stderr,
                )
    sys.exit(not passed)


if __name__ == "__main__":
    main()

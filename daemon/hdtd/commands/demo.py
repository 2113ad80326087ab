"""`hdtd demo`: the real daemon on rendered traffic, watched through its PUB socket."""

import logging
import math
import signal
import tempfile
import time
from pathlib import Path

import msgpack
import zmq
from rich.console import Console

from hdtcore.plates.alphabet import fold
from hdtd.commands.watch import subscription
from hdtd.config import make_config
from hdtd.daemon import Daemon
from hdtd.errors import AddressError
from hdtd.messages import Message
from hdtd.traffic import Traffic, write_clip
from hdtd.web.tokens import generated_token_path

_DELAYS = {"north": 0.0, "south": 3.0}
_LONGEST_CLIP_SECONDS = 27.0


def run_demo(seconds: float) -> None:
    """Show reads for so many seconds from the first frame, or with 0 until Ctrl-C."""
    notes = Console(stderr=True, highlight=False, soft_wrap=True)
    logging.getLogger("hdtd").setLevel(logging.WARNING)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the folder is removed
    with tempfile.TemporaryDirectory(prefix="hdtd-demo-") as folder:
        notes.print("Rendering traffic for two cameras...")
        length = min((seconds or math.inf) + 7, _LONGEST_CLIP_SECONDS)
        settings, truth = _stage(Path(folder), length)
        with _start(settings) as daemon:
            notes.print(
                "Starting the daemon. The first start compiles its kernels, which takes a while."
            )
            notes.print(f"  live page  {daemon.url}/\n  metrics    {daemon.url}/metrics")
            if (token := generated_token_path(Path(folder))).exists():
                notes.print(f"  its token  {token.read_text().strip()}")  # good for this demo only
            notes.print(f"  messages   hdtd watch {daemon.endpoint}")
            notes.print(
                f"It stops after {seconds:g} s; with --seconds 0 it runs until Ctrl-C.\n"
                if seconds
                else "Ctrl-C stops it.\n"
            )
            with subscription(daemon.endpoint, ["frame/", "vehicle/", "travel/"]) as socket:
                display = _Display(socket, truth, seconds or math.inf)
                daemon.run(display.carry_on)
    notes.print(f"\n{display.summary()}\nNext, a camera of your own: hdtd run --source rtsp://...")


def _stage(folder: Path, seconds: float) -> tuple[dict[str, object], list[str]]:
    """Film the same cars at two places along a road. Return the settings, and the cars' plates."""
    cameras = {}
    for name, delay in _DELAYS.items():
        traffic = Traffic(seconds, seed=1, delay=delay, longest_delay=max(_DELAYS.values()))
        write_clip(folder / f"{name}.mp4", traffic.frames())
        lines = {"count": {"points": [[0.08, 0.62], [0.92, 0.62]]}}
        cameras[name] = {"source": str(folder / f"{name}.mp4"), "loop": True, "lines": lines}
    (folder / "staff.csv").write_text(f"plate,name\n{traffic.texts[0]},Delivery van\n")
    return {
        "daemon": {"state_dir": folder, "site": "demo"},
        "cameras": cameras,
        "lists": {"staff": {"file": folder / "staff.csv"}},
        "links": {"southbound": {"from": "north", "to": "south", "max_seconds": 15}},
    }, traffic.texts


def _start(settings: dict[str, object]) -> Daemon:
    try:
        return Daemon(make_config(settings))
    except AddressError:  # a real daemon may be running beside the demo
        anywhere = {"publish": {"bind": "tcp://127.0.0.1:0"}, "http": {"bind": "127.0.0.1:0"}}
        return Daemon(make_config(settings | anywhere))


class _Display:
    """Prints each confirmed vehicle, checked against what was rendered, and the travel time."""

    def __init__(self, socket: zmq.Socket[bytes], truth: list[str], seconds: float) -> None:
        self._socket, self._truth, self._seconds = socket, truth, seconds
        self._console = Console(highlight=False)
        self._began = math.inf
        self._frames = self._vehicles = self._right = 0
        self._latency = 0.0
        self._crossed: set[tuple[str, int]] = set()
        self._journeys = 0

    def carry_on(self) -> bool:
        while self._socket.poll(0):
            message = msgpack.unpackb(self._socket.recv_multipart()[1])
            if message["type"] == "frame":
                self._began = min(self._began, time.monotonic())
                self._frames += 1
                self._latency += message["published_at"] - message["captured_at"]
            elif message["type"] == "travel":
                self._show_travel(message)
            elif message["state"] == "confirmed":
                self._show(message)
            if message.get("crossings"):
                self._crossed.add((message["camera"], message["id"]))
        return time.monotonic() - self._began < self._seconds

    def summary(self) -> str:
        latency = 1000 * self._latency / max(self._frames, 1)
        return (
            f"{self._right} of {self._vehicles} vehicles read as rendered, "
            f"in {self._frames} frames; {latency:.0f} ms from capture to publication.\n"
            f"{len(self._crossed)} were counted across a line."
        )

    def _show_travel(self, travel: Message) -> None:
        if travel["median_seconds"] is not None and travel["samples"] >= self._journeys + 3:
            self._journeys = travel["samples"]
            self._console.print(
                f"[cyan]        north to south takes {travel['median_seconds']:.1f} s, over "
                f"{self._journeys} journeys; {len(self._crossed)} line crossings so far"
            )

    def _show(self, vehicle: Message) -> None:
        if not self._vehicles:
            self._console.print("[dim]  time  camera  plate       confidence")
        right = fold(vehicle["text"]) in map(fold, self._truth)
        self._vehicles, self._right = self._vehicles + 1, self._right + right
        self._console.print(
            f"{time.monotonic() - self._began:5.1f}s  {vehicle['camera']:6}  "
            f"[bold]{vehicle['text']:10}[/]  {vehicle['confidence']:10.2f}  "
            + ("[green]as rendered" if right else "[red]misread")
        )

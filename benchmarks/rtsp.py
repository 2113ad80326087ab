"""RTSP cameras on loopback, for the soak and the tests: mediamtx, and publishers that misbehave.

A clip is encoded once. Publishing only wraps its packets again, which costs almost nothing.
"""

import base64
import contextlib
import hashlib
import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import cast

import av

from hdtcore.arrays import Image

USERNAME, PASSWORD = "cam.era", "p@ssw/r?d#%41 +&=;[\\]'\"$Zq7vNw"  # mediamtx takes no colon
_CLOCK = 90_000
_ENCODERS = {
    "h264": ("libx264", "x264-params", ""),
    "hevc": ("libx265", "x265-params", ":open-gop=0:log-level=none:pools=none:info=0"),
}


@dataclass(frozen=True)
class Clip:
    """Each frame's packet, of which every `keyframe_gap`th is a keyframe."""

    codec: str
    rate: int
    size: tuple[int, int]
    keyframe_gap: int
    packets: list[bytes]


def encode(frames: Iterable[Image], *, rate: int, keyframe_gap: int, codec: str = "h264") -> Clip:
    """Encode grey frames as a camera does: in order, with the parameters before each keyframe."""
    name, key, more = _ENCODERS[codec]
    encoder = cast(av.VideoCodecContext, av.CodecContext.create(name, "w"))
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, rate), 1
    encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "22"}
    encoder.options[key] = f"keyint={keyframe_gap}:scenecut=0{more}"
    packets: list[bytes] = []
    # An encoder may leave its thread's x87 registers in MMX use, after which LAPACK gives NaN.
    with ThreadPoolExecutor(1) as apart:
        for index, frame in enumerate(frames):
            if index == 0:
                encoder.height, encoder.width = frame.shape
            picture = av.VideoFrame.from_ndarray(frame, "gray")
            picture.pts = index
            packets += map(bytes, apart.submit(encoder.encode, picture).result())
    return Clip(codec, rate, (encoder.width, encoder.height), keyframe_gap, packets)


def free_port() -> int:
    """Return a port of loopback on which nothing listens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Server(contextlib.AbstractContextManager["Server"]):
    """A mediamtx that anyone may publish to, and that USERNAME and PASSWORD may read.

    `more` adds to its settings.
    """

    def __init__(self, program: str, folder: Path, **more: object) -> None:
        self.port = free_port()
        self.log = folder / f"mediamtx-{self.port}.log"
        self._command = [program, str(self.log.with_suffix(".yml"))]
        self._process: subprocess.Popen[bytes] | None = None
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "600s",  # a publisher that stalls keeps its readers
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": USERNAME, "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
            ],
            "paths": {"all_others": {}},
        }
        self.log.with_suffix(".yml").write_text(json.dumps(settings | more))

    def __exit__(self, *_: object) -> None:
        self.stop()

    def url(self, path: str) -> str:
        """Return a stream's address, without credentials."""
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def start(self) -> None:
        """Start it, unless it runs. Its clients find out by trying when it listens."""
        if self._process is not None:
            return
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def stop(self) -> None:
        """Kill it, as a power cut would."""
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None


class Publisher(contextlib.AbstractContextManager["Publisher"]):
    """Plays a clip in a loop from a thread, and connects again whenever it can.

    Attributes:
        clip: Another takes over where the next keyframe is due.
        online: Clear it to hang up.
        stalled: Set it to stay connected and send nothing.
        shift: Seconds added to the timestamps. It may fall.
        spoil: Takes a packet and its place in the clip, and returns what to send, if anything.
    """

    def __init__(self, url: str, clip: Clip) -> None:
        self.clip, self.online, self.stalled, self.shift = clip, True, False, 0.0
        self.spoil: Callable[[bytes, int], bytes | None] = lambda packet, _: packet
        self._url, self._stopping = url, threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(0.1):
            if self.online:
                with contextlib.suppress(av.FFmpegError, OSError):  # the server is away
                    self._publish()

    def _publish(self) -> None:
        clip, options = self.clip, {"rtsp_transport": "tcp"}
        with av.open(self._url, "w", "rtsp", container_options=options) as output:
            width, height = clip.size
            stream = output.add_mux_stream(clip.codec, clip.rate, width=width, height=height)
            output.start_encoding()
            began, seconds, place, last = time.monotonic(), 0.0, 0, 0
            while self.online and not self._stopping.wait(began + seconds - time.monotonic()):
                if place % clip.keyframe_gap == 0 and clip is not self.clip:
                    clip, place = self.clip, 0
                if not self.stalled and (data := self.spoil(clip.packets[place], place)):
                    # The muxer takes no step back, but RTP's clock wraps round.
                    last += (round((seconds + self.shift) * _CLOCK) - last) % 2**32
                    packet = av.Packet(data)
                    packet.stream, packet.time_base = stream, Fraction(1, _CLOCK)
                    packet.pts = packet.dts = last
                    output.mux(packet)
                seconds, place = seconds + 1 / clip.rate, (place + 1) % len(clip.packets)

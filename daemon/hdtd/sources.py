"""What a camera's `source` may be, and the arguments with which FFmpeg opens each kind."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")
# TCP, because lost packets smear the picture. Sound would keep a stalled stream from timing out.
# RTSP names its codec, so the least probing will do.
_RTSP = {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
_HTTP = {"http_proxy": ""}  # or a proxy in the environment would be sent the camera's password
QUICK_PROBING = {"analyzeduration": "500000", "fpsprobesize": "0"}
"""Probing delays the first frames."""


class SourceError(Exception):
    """A source cannot be opened or read. The text never holds a URL."""


class RefusedError(SourceError):
    """A camera did not accept the user name and password."""


class Arguments(NamedTuple):
    """What FFmpeg opens, its input format if that must be named, and the options."""

    url: str
    format: str | None
    options: dict[str, str]


@dataclass(frozen=True, slots=True)
class Source:
    """A stream's URL, a webcam's index or device, or a file's path."""

    kind: Literal["stream", "webcam", "file"]
    address: str = field(repr=False)
    """A URL may hold a password, so this goes into no log, message or command line."""
    size: tuple[int, int] | None = None
    fps: float | None = None
    mirror: bool = False
    verify_tls: bool = True
    ca_file: str | None = None

    @classmethod
    def parse(cls, text: str, base: Path = Path()) -> "Source":
        """Classify a setting. A relative path is taken from `base`."""
        text = text.strip()
        scheme, is_url, rest = text.partition("://")
        if not text:
            raise ValueError("expected a URL, a webcam's index or a file, got nothing")
        if is_url and scheme.lower() not in _STREAM_SCHEMES:
            raise ValueError(
                f"expected a URL that starts with {', '.join(_STREAM_SCHEMES)}, or a path"
            )
        if is_url:
            return cls("stream", f"{scheme.lower()}://{rest}")
        if text.isdecimal() or text.startswith(("/dev/video", "/dev/v4l/")):
            return cls("webcam", text)
        path = base / os.path.expanduser(text)  # noqa: PTH111 (Path's raises on "~name")
        if not path.is_file():
            if "@" in text or "?" in text:  # a URL without its scheme, perhaps with a password
                raise ValueError("expected a file, or a URL that starts with rtsp:// or http://")
            raise ValueError(
                f"{'a folder, not a file' if path.is_dir() else 'no such file'}: {path}"
            )
        return cls("file", str(path))

    @property
    def live(self) -> bool:
        """Whether it sets its own pace and never ends."""
        return self.kind != "file"

    @property
    def encrypted(self) -> bool:
        """Whether it is a stream over TLS."""
        return self.address.startswith(("rtsps://", "https://"))

    def ffmpeg_arguments(self) -> Arguments:
        """Return how to open a stream or a file. `webcams` negotiates a webcam's arguments."""
        if self.kind == "file":
            # Otherwise a colon in a name would select a protocol.
            return Arguments(f"file:{self.address}", None, {})
        options = _RTSP if self.address.startswith("rtsp") else _HTTP
        if self.encrypted:
            authority = {"ca_file": self.ca_file} if self.ca_file else {}
            options = options | authority | {"tls_verify": str(int(self.verify_tls))}
        return Arguments(self.address, None, options | QUICK_PROBING)

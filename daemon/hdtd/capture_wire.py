"""What the hub and its capture processes say to each other.

These stand apart from `wire`, which checks them on the hub's side, so that a process for each
camera need not hold pydantic. Capture hears only the hub that started it.
"""

from dataclasses import dataclass
from typing import Literal

import msgpack

from hdtcore.geometry import Box
from hdtd.sources import Source

State = Literal["connecting", "live", "lost", "ended"]


@dataclass(frozen=True)
class Stamp:
    """Which frame, when, and of what size."""

    frame: int
    pts: float
    captured_at: float
    width: int
    height: int


@dataclass(frozen=True)
class Refusal:
    """A camera's refusal of the password, and the pause that it earned."""

    reason: str
    seconds: float
    until: float
    """On the machine's monotonic clock."""


@dataclass(frozen=True)
class CaptureOrders:
    """Hub to a new capture process. A file resumes at `first_frame`."""

    source: Source
    loop: bool
    start_time: float | None
    first_frame: int
    colour: bool
    """Whether to send BGR, and not grey."""
    refusal: Refusal | None = None
    """That of the last process's last pulse."""
    tag: Literal["capture"] = "capture"


@dataclass(frozen=True)
class Captured:
    """Capture to hub: a frame and its changed boxes, or with None and no pixels, a tick."""

    stamp: Stamp
    due: float
    """When it was captured, on the machine's monotonic clock."""
    changes: tuple[Box, ...] | None
    preview: bytes | None = None
    """A small JPEG, now and then while someone watches."""
    tag: Literal["captured"] = "captured"


@dataclass(frozen=True)
class SourceState:
    """Capture to hub. "ended" with a reason means that the source failed for good.

    "connecting" with a reason is no new attempt: the camera sends, but nothing can be decoded yet.
    """

    state: State
    reason: str | None = None
    tag: Literal["state"] = "state"


@dataclass(frozen=True)
class Pulse:
    """Capture to hub, twice a second unless it is stuck, whatever the source does."""

    frozen_seconds: float = 0.0
    refusal: Refusal | None = None
    damaged: int = 0
    """How many frames were left out for damage since the last pulse."""
    tag: Literal["pulse"] = "pulse"


@dataclass(frozen=True)
class Wishes:
    """Hub to capture: whether to send the pixels of unchanged frames too, and previews."""

    pixels: bool = False
    previews: bool = False
    pause: float = 0.0
    """After one frame is compared, those of the next so many seconds are only ticks."""
    tag: Literal["wishes"] = "wishes"


def pack(message: Captured | SourceState | Pulse) -> bytes:
    """Return a message as `wire.decode` reads it."""
    return bytes(msgpack.packb(message, default=vars))


def unpack(data: bytes) -> CaptureOrders | Wishes:
    """Return a message that `wire.encode` wrote."""
    fields = msgpack.unpackb(data, use_list=False)
    if fields["tag"] == "wishes":
        return Wishes(**fields)
    fields["source"] = Source(**fields["source"])
    fields["refusal"] = fields["refusal"] and Refusal(**fields["refusal"])
    return CaptureOrders(**fields)

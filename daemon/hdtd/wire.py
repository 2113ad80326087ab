"""What the hub and its children say to each other. Pixels follow as a second ZeroMQ frame."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgpack
from pydantic import Field, TypeAdapter

from hdtcore import Hints
from hdtcore.geometry import Box, Corners
from hdtcore.results import Found
from hdtd.sources import Source

State = Literal["connecting", "live", "lost", "ended"]


@dataclass(frozen=True, slots=True)
class Stamp:
    """Which frame, when, and of what size."""

    frame: int
    pts: float
    captured_at: float
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class CaptureOrders:
    """Hub to a new capture process. A file resumes at `first_frame`."""

    source: Source
    loop: bool
    start_time: float | None
    first_frame: int
    colour: bool
    """Whether to send BGR, and not grey."""
    tag: Literal["capture"] = "capture"


@dataclass(frozen=True, slots=True)
class Captured:
    """Capture to hub: a frame and its changed boxes, or with None and no pixels, a tick."""

    stamp: Stamp
    due: float
    """When it was captured, on the machine's monotonic clock."""
    changes: tuple[Box, ...] | None
    preview: bytes | None = None
    """A small JPEG, now and then while someone watches."""
    tag: Literal["captured"] = "captured"


@dataclass(frozen=True, slots=True)
class SourceState:
    """Capture to hub. "ended" with a reason means that the source failed for good."""

    state: State
    reason: str | None = None
    tag: Literal["state"] = "state"


@dataclass(frozen=True, slots=True)
class Insist:
    """Hub to capture: whether to send the pixels of unchanged frames too, and previews."""

    pixels: bool
    previews: bool
    tag: Literal["insist"] = "insist"


@dataclass(frozen=True, slots=True)
class WorkerOrders:
    """Hub to a new worker: the models to load."""

    parsers: tuple[str, ...]
    tag: Literal["worker"] = "worker"


@dataclass(frozen=True, slots=True)
class Ready:
    """Worker to hub: it is warm, or else why it never will be."""

    fault: str | None = None
    tag: Literal["ready"] = "ready"


@dataclass(frozen=True, slots=True)
class Job:
    """Hub to worker: a frame's size, and the hints for each parser."""

    width: int
    height: int
    hints: dict[str, Hints]
    crops: bool = False
    """Whether to return a JPEG of each plate."""
    tag: Literal["job"] = "job"


@dataclass(frozen=True, slots=True)
class Parsed:
    """Worker to hub: each parser's results and time. It also asks for the next job."""

    results: dict[str, list[Found]]
    seconds: dict[str, float]
    crops: tuple[tuple[Corners, bytes], ...] = ()
    tag: Literal["parsed"] = "parsed"


Message = CaptureOrders | Captured | SourceState | Insist | WorkerOrders | Ready | Job | Parsed
_ADAPTER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="tag")])


def encode(message: Message) -> bytes:
    """Return a message as msgpack."""
    return bytes(msgpack.packb(_ADAPTER.dump_python(message)))


def decode(data: bytes) -> Message:
    """Return the checked message in some msgpack."""
    return _ADAPTER.validate_python(msgpack.unpackb(data))

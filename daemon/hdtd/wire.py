"""What the hub and its children say to each other. Pixels follow as a second ZeroMQ frame."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgpack
from pydantic import Field, TypeAdapter

from hdtcore import Hints
from hdtcore.geometry import Corners
from hdtcore.results import Found
from hdtd.capture_wire import Captured as Captured
from hdtd.capture_wire import CaptureOrders as CaptureOrders
from hdtd.capture_wire import Insist as Insist
from hdtd.capture_wire import Pulse as Pulse
from hdtd.capture_wire import Refusal as Refusal
from hdtd.capture_wire import SourceState as SourceState
from hdtd.capture_wire import Stamp as Stamp
from hdtd.capture_wire import State as State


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


Message = (
    CaptureOrders | Captured | SourceState | Pulse | Insist | WorkerOrders | Ready | Job | Parsed
)
_ADAPTER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="tag")])


def encode(message: Message) -> bytes:
    """Return a message as msgpack."""
    return bytes(msgpack.packb(_ADAPTER.dump_python(message)))


def decode(data: bytes) -> Message:
    """Return the checked message in some msgpack."""
    return _ADAPTER.validate_python(msgpack.unpackb(data))

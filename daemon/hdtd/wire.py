"""What the hub and its children say to each other. Pixels follow as a second ZeroMQ frame."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgpack
from pydantic import Field, TypeAdapter

from hdtcore import Hints
from hdtcore.geometry import Corners
from hdtcore.results import Found
from hdtd.capture_wire import Captured as Captured
from hdtd.capture_wire import CaptureOrders as CaptureOrders
from hdtd.capture_wire import Pulse as Pulse
from hdtd.capture_wire import Refusal as Refusal
from hdtd.capture_wire import SourceState as SourceState
from hdtd.capture_wire import Stamp as Stamp
from hdtd.capture_wire import State as State
from hdtd.capture_wire import Wishes as Wishes

MOST_FRAME_BYTES = 2**28
"""Room for a colour frame of `hdtcore.images.MAX_PIXELS`, which is over twice 8K."""
_MOST_ITEMS, _MOST_TEXT = 2**12, 2**14

Kind = TypeVar("Kind")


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

    width: Annotated[int, Field(gt=0)]
    height: Annotated[int, Field(gt=0)]
    hints: dict[str, Hints]
    crops: bool = False
    """Whether to return a JPEG of each plate."""
    tag: Literal["job"] = "job"


@dataclass(frozen=True, slots=True)
class Parsed:
    """Worker to hub: each parser's results and time. It also asks for the next job."""

    results: dict[str, Annotated[list[Found], Field(fail_fast=True)]]
    seconds: dict[str, float]
    crops: tuple[tuple[Corners, bytes], ...] = ()
    tag: Literal["parsed"] = "parsed"


@dataclass(frozen=True, slots=True)
class Failed:
    """Worker to hub: a parser raised. It also asks for the next job."""

    cause: str
    tag: Literal["failed"] = "failed"


class WireError(ValueError):
    """A message is not what it should be. The text repeats nothing from it, such as a plate."""


class Codec(Generic[Kind]):
    """Turns a union of dataclasses, each with a `tag`, into msgpack and back."""

    def __init__(self, union: Any) -> None:
        self._adapter: TypeAdapter[Kind] = TypeAdapter(Annotated[union, Field(discriminator="tag")])

    def encode(self, message: Kind) -> bytes:
        """Return a message as msgpack."""
        return bytes(msgpack.packb(self._adapter.dump_python(message)))

    def decode(self, data: bytes) -> Kind:
        """Return the checked message in some msgpack, or raise WireError."""
        try:
            fields = msgpack.unpackb(
                data, max_array_len=_MOST_ITEMS, max_map_len=_MOST_ITEMS, max_str_len=_MOST_TEXT
            )
            return self._adapter.validate_python(fields)
        except (ValueError, TypeError) as error:
            raise WireError(f"a message is malformed ({type(error).__name__})") from None


FromCapture = Captured | SourceState | Pulse
Message = FromCapture | CaptureOrders | Wishes | WorkerOrders | Ready | Job | Parsed | Failed
_CODEC = Codec[Message](Message)
encode, decode = _CODEC.encode, _CODEC.decode

"""What a hub and a remote worker say to each other: the protocol's name, then a message.

The worker says `Hello` every second, and the hub answers each with a `Verdict`. So neither side
has a session to restore when the other restarts or the link comes back.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from hdtd import wire

VERSION = b"hdtd/1"
"""Raise it with any change to these messages, or to the hints and results in them."""
HELLO_SECONDS = 1.0
MOST_ANSWER_BYTES = 8 * 2**20


@dataclass(frozen=True, slots=True)
class Hello:
    """Worker to hub: it is warm, with the models of these digests."""

    models: tuple[str, ...]
    tag: Literal["hello"] = "hello"


@dataclass(frozen=True, slots=True)
class Verdict:
    """Hub to worker: it is accepted, or else why not."""

    refusal: str | None = None
    tag: Literal["verdict"] = "verdict"


@dataclass(frozen=True, slots=True)
class Patch:
    """A part of a frame as a JPEG, and its place."""

    left: Annotated[int, Field(ge=0)]
    top: Annotated[int, Field(ge=0)]
    jpeg: bytes


@dataclass(frozen=True, slots=True)
class Parcel:
    """Hub to worker: a job whose hints are by digest, and the pixels that it needs."""

    number: int
    job: wire.Job
    colour: bool
    patches: tuple[Patch, ...]
    tag: Literal["parcel"] = "parcel"


@dataclass(frozen=True, slots=True)
class Answer:
    """Worker to hub: what came of the parcel of this number."""

    number: int
    outcome: Annotated[wire.Parsed | wire.Failed, Field(discriminator="tag")]
    tag: Literal["answer"] = "answer"


@dataclass(frozen=True, slots=True)
class Goodbye:
    """Worker to hub: send no more. The hub says it back once the worker holds no frame."""

    tag: Literal["goodbye"] = "goodbye"


Message = Hello | Verdict | Parcel | Answer | Goodbye
_CODEC = wire.Codec[Message](Message)


def encode(message: Message) -> list[bytes]:
    """Return a message's ZeroMQ frames."""
    return [VERSION, _CODEC.encode(message)]


def decode(frames: list[bytes]) -> Message:
    """Return the checked message in some frames, or raise WireError."""
    if frames[0] != VERSION:
        theirs = frames[0][:16].decode(errors="replace")
        raise wire.WireError(f"the protocols differ: {theirs!r} was sent to {VERSION.decode()!r}")
    if len(frames) != 2:
        raise wire.WireError(f"expected a message of two parts, got {len(frames)}")
    return _CODEC.decode(frames[1])

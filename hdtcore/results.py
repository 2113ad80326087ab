"""What parsers and streams return. The attributes are the fields of the daemon's messages."""

from dataclasses import dataclass
from typing import Literal

from hdtcore.geometry import Box, Corners


@dataclass(frozen=True, slots=True)
class Reading:
    """A character or a whole text, and the chance that it is right."""

    text: str
    confidence: float


@dataclass(frozen=True, slots=True)
class Plate:
    """A number plate in one picture.

    Attributes:
        text: A-Z and 0-9, top row first.
        confidence: The chance that the whole text is right.
        box: x, y, width and height around the corners.
        corners: Clockwise from top left. Those of a plate cut by the frame may lie outside it.
        rows: 1 or 2.
        characters: Each character of the text.
        candidates: The likeliest texts, this one first.
        format: The national format that the text follows. No formats are built in, so None.
        track: The same number for as long as a stream follows the plate. None in a still.
    """

    text: str
    confidence: float
    box: Box
    corners: Corners
    rows: int
    characters: tuple[Reading, ...]
    candidates: tuple[Reading, ...]
    format: str | None = None
    track: int | None = None


@dataclass(frozen=True, slots=True)
class Vehicle:
    """An event in the life of a track.

    Attributes:
        id: The `track` of its plates.
        state: "confirmed" once, when the read is sure; then "ended" once, when it has gone.
        text: The text that the reads so far agree on.
        confidence: Its best read's confidence, lowered by reads that disagree.
        first_seen: The time of its first frame, on the clock that the stream was given.
        last_seen: The time of its latest frame.
        reads: In how many frames it was read.
    """

    id: int
    state: Literal["confirmed", "ended"]
    text: str
    confidence: float
    first_seen: float
    last_seen: float
    reads: int

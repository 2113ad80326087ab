"""What parsers and streams return. The attributes are the fields of the daemon's messages."""

from dataclasses import dataclass
from typing import Literal, TypeVar

from hdtcore.geometry import Box, Corners, Point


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
        format: The name of the format that the text follows, of those that the parser was given.
        track: The same number for as long as a stream follows the plate. None in a still.
        whole: False if the frame's edge cuts it or something hides part of it.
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
    whole: bool = True


@dataclass(frozen=True, slots=True)
class Face:
    """A face in one picture. Right and left are the person's own, except in `view` and `yaw`.

    Attributes:
        confidence: The chance that it is a face.
        box: x, y, width and height around the landmarks.
        landmarks: 68 points in iBUG order. Some may lie outside the frame.
        visible: For each, False if the head's own turn hides it, and its place is an estimate.
        view: "frontal", or the side of the image that the nose points to and how far.
        yaw: Degrees, positive when the nose points to the image's left.
        pitch: Degrees, positive when it points up.
        roll: Degrees, positive clockwise.
        position: Metres from the camera to between the eyes: right, down and away.
        eyes_open: The right eye and the left, from 0 when shut to 1.
        mouth_open: From 0 when shut to 1 when wide open.
        alignment: The 2x3 similarity from the frame to an upright crop of 112 by 112.
        track: The same number for as long as a stream follows the face. None in a still.
    """

    confidence: float
    box: Box
    landmarks: tuple[Point, ...]
    visible: tuple[bool, ...]
    view: str
    yaw: float
    pitch: float
    roll: float
    position: tuple[float, float, float]
    eyes_open: tuple[float, float]
    mouth_open: float
    alignment: tuple[tuple[float, float, float], ...]
    track: int | None = None


@dataclass(frozen=True, slots=True)
class Part:
    """A node of an object's parse tree.

    Attributes:
        name: Its level, from 0 for the leaves, and its number in that level, as in "1.3".
        parent: The name of the part that it belongs to, or None for the whole object.
        x: Where it is in the frame.
        y: Likewise.
        angle: Degrees clockwise from how it lies in the examples.
        scale: Its size over its size in the examples.
        seen: False if it was placed by the parts round it.
    """

    name: str
    parent: str | None
    x: float
    y: float
    angle: float
    scale: float
    seen: bool


@dataclass(frozen=True, slots=True)
class Object:
    """An object that a user taught, in one picture.

    Attributes:
        label: What its model calls it.
        confidence: The chance that it is one.
        box: x, y, width and height around it, within the frame.
        boundary: The leaves, in order round the outline or in the order of the labelled points.
        parts: The parse tree, with children before their parents.
        mirrored: Whether it faces the other way from the examples.
        track: The same number for as long as a stream follows it. None in a still.
    """

    label: str
    confidence: float
    box: Box
    boundary: tuple[Point, ...]
    parts: tuple[Part, ...]
    mirrored: bool
    track: int | None = None


@dataclass(frozen=True, slots=True)
class Region:
    """A class of a region model, and the share of the frame that it covers."""

    label: str
    share: float


Found = Plate | Face | Object | Region
"""Whatever a parser returns a list of."""
Result = TypeVar("Result", bound=Found)


@dataclass(frozen=True, slots=True)
class Crossing:
    """A plate, readable or not, has crossed a line.

    Attributes:
        track: The `track` of the plate.
        line: The line's name.
        direction: The line's name for this way across it.
        time: When it was on the line, between two frames.
    """

    track: int
    line: str
    direction: str
    time: float


@dataclass(frozen=True, slots=True)
class Vehicle:
    """An event in the life of a track. Times are the stream's `origin` plus a frame's time.

    Attributes:
        id: The `track` of its plates.
        state: "confirmed" once, when the read is sure; then "ended" once, when it has gone.
        text: What all its reads so far say together.
        confidence: The chance that the whole text is right.
        first_seen: The time of its first frame.
        last_seen: The time of its latest frame.
        reads: In how many frames it was read.
        format: The name of the format that the text follows, of those that the stream was given.
        direction: That of its latest crossing.
        zones: All that it has been in, in the order of entry.
        crossings: Its latest crossings, oldest first.
    """

    id: int
    state: Literal["confirmed", "ended"]
    text: str
    confidence: float
    first_seen: float
    last_seen: float
    reads: int
    format: str | None = None
    direction: str | None = None
    zones: tuple[str, ...] = ()
    crossings: tuple[Crossing, ...] = ()


@dataclass(frozen=True, slots=True)
class Presence:
    """A confirmed vehicle that is in view now, and read surely enough to open a gate.

    Attributes:
        id: The vehicle's.
        text: What its plate says.
        spellings: The text, and its look-alikes that neither picture nor formats can tell from it.
        zones: Those that it is in now.
        direction: That of its latest crossing, unless it is back before that line.
    """

    id: int
    text: str
    spellings: frozenset[str]
    zones: tuple[str, ...]
    direction: str | None

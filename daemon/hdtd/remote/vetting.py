"""Checking a remote worker's results, since the trackers trust what a parser gives them."""

import itertools
import re
from collections.abc import Iterable

from hdtcore import Face, Object, Plate, Region
from hdtcore.faces.markup import LANDMARKS
from hdtcore.plates.alphabet import ALPHABET, MAX_CHARACTERS
from hdtcore.results import Found
from hdtd import wire
from hdtd.models import Models

MOST_RESULTS = 1024
_MOST_CANDIDATES = 64
_MOST_CROP_BYTES = 2**18
_FURTHEST = 1e6
_TEXT = re.compile(f"[{ALPHABET}]{{1,{MAX_CHARACTERS}}}")
_TYPES = {"plates": Plate, "faces": Face, "objects": Object, "regions": Region}


def by_name(parsed: wire.Parsed, models: Models) -> wire.Parsed:
    """Return results that came by digest under their models' names, or raise WireError."""
    digests = {model.digest for model in models.values()}
    if parsed.results.keys() != digests or parsed.seconds.keys() != digests:
        raise wire.WireError("its results are not of the models that were asked for")
    for model in models.values():
        found = parsed.results[model.digest]
        fit = (type(own) is _TYPES[model.kind] and _is_possible(own) for own in found)
        if len(found) > MOST_RESULTS or not all(fit):
            raise wire.WireError(f"its results are not possible {model.kind}")
    if not _within(parsed.seconds.values(), 0, 3600):
        raise wire.WireError("its times are not possible")
    if not all(
        jpeg[:2] == b"\xff\xd8" and len(jpeg) < _MOST_CROP_BYTES for _, jpeg in parsed.crops
    ):
        raise wire.WireError("its crops are not small JPEGs")
    return wire.Parsed(
        {name: parsed.results[model.digest] for name, model in models.items()},
        {name: parsed.seconds[model.digest] for name, model in models.items()},
        parsed.crops,
    )


def _is_possible(found: Found) -> bool:
    if isinstance(found, Region):
        return _within([found.share], 0, 1)
    if not (_within([found.confidence], 0, 1) and _within(found.box) and min(found.box[2:]) >= 0):
        return False
    if isinstance(found, Plate):
        readings = (*found.characters, *found.candidates)
        return (
            len(found.characters) == len(found.text)
            and len(found.candidates) <= _MOST_CANDIDATES
            and all(map(_TEXT.fullmatch, (found.text, *(own.text for own in readings))))
            and _within((own.confidence for own in readings), 0, 1)
            and _within(itertools.chain(*found.corners))
        )
    if isinstance(found, Object):
        parts = ((part.x, part.y, part.angle, part.scale) for part in found.parts)
        return _within(itertools.chain(*found.boundary, *parts))
    measures = (found.yaw, found.pitch, found.roll, found.mouth_open, *found.eyes_open)
    return (
        len(found.landmarks) == len(found.visible) == LANDMARKS
        and _within(itertools.chain(measures, found.position, *found.landmarks, *found.alignment))
        and _has_extent(found)
    )


def _has_extent(face: Face) -> bool:
    """Say whether its points are apart, as measuring it divides by their distances."""
    return len({(round(x, 1), round(y, 1)) for x, y in face.landmarks}) > LANDMARKS / 2


def _within(values: Iterable[float], least: float = -_FURTHEST, most: float = _FURTHEST) -> bool:
    return all(least <= value <= most for value in values)  # which NaN is not

"""The object parser: open windows, compose the object in each, and decide."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from hdtcore.arrays import Flags, Floats, Image
from hdtcore.features.warping import crop
from hdtcore.geometry import Box, bounding_box, containment, grow, mask_overlap, overlap
from hdtcore.hdt import Parse, search
from hdtcore.images import to_colour
from hdtcore.learning.logistic import chance
from hdtcore.objects.colours import colour_odds
from hdtcore.objects.cutout import Cutter
from hdtcore.objects.dictionaries import Evidence
from hdtcore.objects.model import Cues, ObjectModel
from hdtcore.objects.morphing import morph
from hdtcore.objects.scan import MARGIN, Proposal, Scanner
from hdtcore.objects.windows import Place
from hdtcore.parsers import Hints
from hdtcore.results import Object, Part

MAX_WINDOWS = 256
"""The most windows composed in one frame, which bounds the time that clutter can take."""

_ROOT_THRESHOLD = 2.3
_SMALLEST = 0.34  # of the examples' usual size
# What a proposal's size and its contrast are worth, in units of the root's score.
_SIZE_WORTH, _CONTRAST_WORTH = 2.0, 6.0
_WORTH_A_LOOK, _PROMISING = 2.6, 3.8
_LEADS, _FEWEST_WINDOWS = 20, 4
_ZOOM_STEP = 2**0.25


@dataclass(frozen=True, slots=True)
class Find:
    """Something composed, which may or may not be the object."""

    place: Place
    evidence: Evidence
    parse: Parse
    box: Box
    cues: Cues


@dataclass(frozen=True, slots=True)
class _Lead:
    """A proposal, with its first cues and what they add up to."""

    proposal: Proposal
    box: Box
    size: float
    contrast: float

    @property
    def worth(self) -> float:
        return self.proposal.score + _SIZE_WORTH * self.size + _CONTRAST_WORTH * self.contrast


class ObjectParser:
    """Finds, parses and segments one kind of object. See `hdtcore.Parser`."""

    kind = "objects"

    def __init__(self, model: ObjectModel) -> None:
        self.model = model
        self._scanner = Scanner(model.templates, model.blank, mirror=not model.symmetrical)
        self._cutter = Cutter(model)
        self._priors = model.priors.astype(np.float32)
        self._reference = (model.masks[:1] / 255).astype(np.float32)

    def parse(self, image: Image, hints: Hints | None = None) -> list[Object]:
        """Return the objects in a uint8 BGR or grey image, best first."""
        objects: list[Object] = []
        for confidence, find in self.ranked(image, hints):
            apart = all(containment(find.box, other.box) < 0.5 for other in objects)
            if confidence >= self.model.least_confidences[bool(objects)] and apart:
                objects.append(self.describe(find, confidence))
        return objects

    def parse_crop(self, image: Image) -> list[Object]:
        """Return the best object in an image that is known to show one."""
        return [self.describe(find, confidence) for confidence, find in self.ranked(image)[:1]]

    def segment(self, image: Image, found: Object) -> Flags:
        """Return the mask of one of the objects that `parse` found in this image."""
        return self._cutter(to_colour(image), found)

    def warm_up(self) -> None:
        """Run every kernel once."""
        picture = cv2.cvtColor(self.model.picture.astype(np.uint8), cv2.COLOR_BGR2YCrCb)
        self._scanner(picture, 4.0, 0.0)
        self._compose(picture, self._lead(picture, Proposal(Place(0, 0, 1), 0, 0), 1))

    def ranked(self, image: Image, hints: Hints | None = None) -> list[tuple[float, Find]]:
        """Return every find with its confidence, best first."""
        presence = self.model.presence
        scored = ((chance(presence, find.cues), find) for find in self.finds(image, hints))
        return sorted(scored, key=lambda pair: -pair[0])

    def finds(self, image: Image, hints: Hints | None = None) -> Iterator[Find]:
        """Yield everything that was worth composing, before any is refused."""
        picture = cv2.cvtColor(to_colour(image), cv2.COLOR_BGR2YCrCb)
        least, usual, diagonal = self.model.sizes.tolist()
        # Examples from large photographs should still be found in small frames.
        shrink = min(1.0, math.hypot(*picture.shape[:2]) / diagonal)
        least, usual = shrink * min(0.8 * least, _SMALLEST * usual), shrink * usual
        proposals = self._proposals(picture, hints or Hints(), max(least, 0.5), usual)
        proposals.sort(
            key=lambda found: -found.score - _SIZE_WORTH * _size(found.place.zoom, usual)
        )
        # Clutter gives proposals in proportion to its area, and so must the limit.
        limit = min(
            _LEADS * math.ceil(picture[..., 0].size / (200 * usual) ** 2 * 3), 4 * MAX_WINDOWS
        )
        leads = [self._lead(picture, proposal, usual) for proposal in proposals[:limit]]
        opened: list[_Lead] = []
        for lead in sorted(leads, key=lambda lead: -lead.worth):
            if lead.worth < _PROMISING or len(opened) == MAX_WINDOWS:
                break
            rivals = [other for other in opened if containment(lead.box, other.box) > 0.5]
            crowded = len(opened) >= _FEWEST_WINDOWS and (rivals or lead.worth < _PROMISING + 2)
            if crowded or any(_repeats(lead, other) for other in rivals):
                continue
            opened.append(lead)
            if find := self._compose(picture, lead):
                yield find

    def describe(self, find: Find, confidence: float) -> Object:
        """Return the result for a find."""
        structure, parse = self.model.structure, find.parse
        states = parse.states[structure.nodes]
        places = find.place.to_frame(states[:, :2], self.model.shape).round(1).tolist()
        side = -1 if find.place.mirrored else 1
        angles = np.degrees(find.place.angle + side * states[:, 2]).round(1).tolist()
        scales = (np.exp(states[:, 3]) * find.place.zoom / self.model.sizes[1]).round(3).tolist()
        seen = parse.found[structure.nodes].tolist()
        parts = [
            Part(name, structure.names[parent] if parent >= 0 else None, x, y, *rest)
            for name, parent, (x, y), *rest in zip(
                structure.names,
                structure.parents.tolist(),
                places,
                angles,
                scales,
                seen,
                strict=True,
            )
        ]
        x, y, width, height = (round(side, 1) for side in find.box)
        return Object(
            label=self.model.label,
            confidence=round(confidence, 4),
            box=(x, y, width, height),
            boundary=tuple((part.x, part.y) for part in parts[: structure.leaves]),
            parts=tuple(parts),
            mirrored=find.place.mirrored,
        )

    def _proposals(
        self, picture: Image, hints: Hints, least: float, usual: float
    ) -> list[Proposal]:
        height, width = picture.shape[:2]
        regions = [(0, 0, width, height)] if hints.regions is None else hints.regions
        searches = [(region, least, math.inf) for region in regions]
        for corners in hints.expected if hints.regions is not None else ():
            box = bounding_box(np.array(corners))
            zoom = math.sqrt(box[2] * box[3] / math.prod(np.ptp(self.model.shapes[0], axis=0)))
            searches.append(
                (grow(box, box[2] / 2, box[3] / 2), max(least, zoom / 1.4), zoom * 1.45)
            )
        proposals = []
        for box, first, last in searches:
            region, origin = crop(picture, box)
            for zoom in _zooms(first, min(last, self._scanner.largest_zoom(region.shape))):
                # The least score that a good contrast could make promising, at this size.
                threshold = max(_ROOT_THRESHOLD, _WORTH_A_LOOK - _SIZE_WORTH * _size(zoom, usual))
                proposals += self._scanner(region, zoom, threshold, origin=origin)
        return proposals

    def _lead(self, picture: Image, proposal: Proposal, usual: float) -> _Lead:
        place, shape = proposal.place, self.model.shape
        _, contrast = colour_odds(place.pixels(picture, shape), self._priors[proposal.template])
        height, width = ((side - 2 * MARGIN) * place.zoom for side in shape)
        box = (place.x - width / 2, place.y - height / 2, width, height)
        return _Lead(proposal, box, _size(place.zoom, usual), min(contrast, 0.6))

    def _compose(self, picture: Image, lead: _Lead) -> Find | None:
        model, place = self.model, lead.proposal.place
        window = place.pixels(picture, model.shape, 2)
        evidence = model.dictionary(window, self._priors[lead.proposal.template])
        parses = search(model.structure.hierarchy, model.hdt_weights, evidence.maps, model.pruning)
        if not parses:
            return None
        leaves, size = parses[0].states[: model.structure.leaves, :2], model.shape[::-1]
        inside = morph(self._reference, model.shapes[:1], leaves, size)[0]
        _, contrast = colour_odds(cv2.resize(window, size), inside)
        figure, body = evidence.figure > 0, inside > 0.5
        cues = Cues(
            constant=1.0,
            root=lead.proposal.score,
            size=lead.size,
            contrast=lead.contrast,
            parse=-parses[0].energy / len(leaves),
            outline=min(contrast, 1.0),
            agreement=mask_overlap(figure, body),
            verdict=evidence.verdict,
        )
        box = _extent(place, body, leaves, picture)
        return Find(place, evidence, parses[0], box, cues) if box[2] * box[3] > 0 else None


def _size(zoom: float, usual: float) -> float:
    # Clutter has far more small places than large ones in which to mimic the object.
    return min(math.log(zoom / usual), 0.4)


def _zooms(first: float, last: float) -> list[float]:
    return [
        first * _ZOOM_STEP**step
        for step in range(1 + math.floor(math.log(max(last, 1e-9) / first, _ZOOM_STEP)))
    ]


def _repeats(lead: _Lead, other: _Lead) -> bool:
    same_side = lead.proposal.place.mirrored == other.proposal.place.mirrored
    return same_side and overlap(lead.box, other.box) > 0.6


def _extent(place: Place, body: Flags, leaves: Floats, picture: Image) -> Box:
    """Return the box round a window's body and leaves, as far as it lies in the frame."""
    outlines, _ = cv2.findContours(body.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    points = np.concatenate([leaves, *(outline[:, 0] for outline in outlines)], dtype=float)
    height, width = picture.shape[:2]
    return bounding_box(place.to_frame(points, body.shape).clip(0, (width - 1, height - 1)))

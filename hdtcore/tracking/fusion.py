"""What all the reads of one plate say together, character by character.

Each read is a distribution over texts. Reads from one place share their errors, so they are
averaged into one view. The views are averaged in turn, each text is aligned with the likeliest, and
each slot's shares are raised to the power of the number of independent views that they are worth.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from hdtcore.plates.alphabet import fold
from hdtcore.results import Plate, Reading
from hdtcore.tracking.alignment import align
from hdtcore.tracking.course import Place

_MAX_VIEWS, _READS_PER_VIEW = 8, 6
_SHARED_ERROR = 0.5
"""The correlation taken between views of one plate: however many, they are worth under two."""
_UNKNOWN = "?"
_NEGLIGIBLE = 0.002

Shares = dict[str, float]
"""Chances by folded text. What they lack of 1 is the chance of something else altogether."""


def weight_of(confidence: float) -> float:
    """Return a read's say: its odds, so that a few close reads outvote many distant ones."""
    return (confidence + 1e-3) / (1.02 - confidence)


class _View:
    """The latest reads from one place, as one."""

    def __init__(self, place: Place | None) -> None:
        self.place = place
        self.weight = 0.0
        self.shares: Shares = {}
        self.reads: deque[tuple[Plate, Shares]] = deque(maxlen=_READS_PER_VIEW)

    def add(self, plate: Plate) -> None:
        self.reads.append((plate, _shares_of(plate)))
        self.shares = _mean([(weight_of(read.confidence), shares) for read, shares in self.reads])
        self.weight = weight_of(max(self.shares.values()))


class Fusion:
    """The best views of one plate.

    Attributes:
        verdict: Their text, with O as 0, and the chance that it is right. Empty until a read.
    """

    def __init__(self, earlier: Reading | None = None) -> None:
        """Start from nothing, or from what an earlier run concluded."""
        self.verdict = Reading("", 0.0)
        self._views: list[_View] = []
        if earlier is not None:
            view = _View(None)
            view.weight = weight_of(earlier.confidence)
            view.shares = {fold(earlier.text): earlier.confidence}
            self._views.append(view)
            self._conclude()

    @property
    def reads(self) -> list[Plate]:
        """The reads behind the verdict."""
        return [plate for view in self._views for plate, _ in view.reads]

    def add(self, plates: Iterable[Plate]) -> None:
        """Take reads of the whole plate."""
        for plate in plates:
            place = Place.of(plate)
            view = next((v for v in self._views if v.place and v.place.same_view(place)), None)
            if view is None:
                self._views.append(view := _View(place))
            view.add(plate)
            if len(self._views) > _MAX_VIEWS:
                others = (other for other in self._views if other is not view)
                self._views.remove(min(others, key=lambda other: other.weight))
        if self._views:
            self._conclude()

    def _conclude(self) -> None:
        weights = [view.weight for view in self._views]
        count = sum(weights) ** 2 / sum(weight**2 for weight in weights)
        power = count / (1 + _SHARED_ERROR * (count - 1))
        shares = _mean([(view.weight, view.shares) for view in self._views])
        reference = max(shares, key=lambda text: (_UNKNOWN not in text, shares[text]))
        slots: list[Shares] = [defaultdict(float) for _ in range(2 * len(reference) + 1)]
        for text, share in shares.items():
            if share > _NEGLIGIBLE or text == reference:
                for slot, symbol in zip(slots, align(text, reference), strict=True):
                    slot[symbol] += share
        choices = [_choose(slot, power) for slot in slots]
        explained = min(sum(slots[0].values()), 1.0)
        trust = explained**power / (explained**power + (1 - explained) ** power)
        self.verdict = Reading(
            "".join(choice.text for choice in choices),
            trust * math.prod(choice.confidence for choice in choices),
        )


def _shares_of(plate: Plate) -> Shares:
    text = fold(plate.text)
    shares = {text: max(plate.confidence, 1e-4)}
    for rival in plate.candidates:
        if (other := fold(rival.text)) != text:  # the confidence already covers O for 0
            shares[other] = shares.get(other, 0.0) + rival.confidence
    # Doubt that no candidate explains is laid on the characters that have it, as far as it goes.
    doubts = {}
    for index, character in enumerate(plate.characters):
        named = sum(share for other, share in shares.items() if other[index:][:1] != text[index])
        if text[index] != "0" and (doubt := 1 - character.confidence - named) > _NEGLIGIBLE:
            doubts[text[:index] + _UNKNOWN + text[index + 1 :]] = doubt
    spare = max(1 - sum(shares.values()), 0.0)
    scale = spare / max(sum(doubts.values()), spare, 1e-9)
    return shares | {other: doubt * scale for other, doubt in doubts.items()}


def _mean(weighted: Sequence[tuple[float, Shares]]) -> Shares:
    total = sum(weight for weight, _ in weighted)
    mean: Shares = defaultdict(float)
    for weight, shares in weighted:
        for text, share in shares.items():
            mean[text] += share * weight / total
    return mean


def _choose(slot: Shares, power: float) -> Reading:
    best = max(slot, key=lambda symbol: (_UNKNOWN not in symbol, slot[symbol]))
    total = sum((share / slot[best]) ** power for share in slot.values())
    return Reading(best, 1 / total)

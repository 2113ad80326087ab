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

LEGIBLE, LIKELY, SURE, CERTAIN = 0.5, 0.8, 0.9, 0.97
"""Levels of confidence."""

_MAX_VIEWS, _READS_KEPT = 8, 3
_FADING = 0.97
"""What a read keeps of its say with each later one, so that a view follows the light."""
_SHARED_ERROR = 0.5
"""The correlation taken between views of one plate: however many, they are worth under two."""
_UNKNOWN = "?"
_NEGLIGIBLE = 0.001

Shares = dict[str, float]
"""Chances by folded text. What they lack of 1 is the chance of something else altogether."""


def weight_of(confidence: float) -> float:
    """Return a read's say: its odds, so that a few close reads outvote many distant ones."""
    return (confidence + 1e-3) / (1.02 - confidence)


def chance_of(plate: Plate) -> float:
    """Return the chance that a read is right, but for O and 0."""
    text = fold(plate.text)
    twins = (rival for rival in plate.candidates if rival.text != plate.text)
    return min(plate.confidence + sum(t.confidence for t in twins if fold(t.text) == text), 1.0)


class _View:
    """The reads from one place, as their running mean: repeating one makes it no surer."""

    def __init__(self, place: Place | None, shares: Shares) -> None:
        self.place, self.shares = place, shares
        self.reads: deque[Plate] = deque(maxlen=_READS_KEPT)
        self._mass = 0.0

    @property
    def best(self) -> Reading:
        text = _likeliest(self.shares)
        return Reading(text, self.shares[text])

    def add(self, plate: Plate) -> None:
        self.reads.append(plate)
        self._mass *= _FADING
        if self._has_cleared():
            self._mass = 0.0
        weight = weight_of(chance_of(plate))
        shares = _mean([(self._mass, self.shares), (weight, _shares_of(plate))])
        least = _NEGLIGIBLE * max(shares.values())
        self.shares = {text: share for text, share in shares.items() if share > least}
        self._mass += weight

    def _has_cleared(self) -> bool:
        """Say whether the latest reads are all sure of what the earlier left in doubt."""
        text = fold(self.reads[-1].text)
        if len(self.reads) < _READS_KEPT or self.shares.get(text, 0.0) >= SURE:
            return False
        return all(fold(read.text) == text and chance_of(read) >= SURE for read in self.reads)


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
            self._views.append(
                _View(None, {fold(earlier.text): max(earlier.confidence, _NEGLIGIBLE)})
            )
            self.verdict = _pool(self._views)

    @property
    def reads(self) -> list[Plate]:
        """The latest reads of each view."""
        return [plate for view in self._views for plate in view.reads]

    @property
    def best_view(self) -> float:
        """The highest chance that any one view gives the verdict."""
        return max((view.shares.get(self.verdict.text, 0.0) for view in self._views), default=0.0)

    def add(self, plates: Iterable[Plate]) -> None:
        """Take reads of the whole plate."""
        for plate in plates:
            self._view_of(plate).add(plate)
        if not self._views:
            return
        self.verdict = verdict = _pool(self._views)
        if verdict.confidence < self.best_view >= SURE:
            # Poor views of the way in cast no doubt on a sure one, unless they say otherwise.
            telling = [view for view in self._views if _is_telling(view.best, verdict.text)]
            self.verdict = max(verdict, _pool(telling), key=lambda each: each.confidence)

    def _view_of(self, plate: Plate) -> _View:
        place = Place.of(plate)
        for view in self._views:
            if view.place and view.place.same_view(place):
                return view
        if len(self._views) == _MAX_VIEWS:
            self._views.remove(min(self._views, key=lambda view: view.best.confidence))
        self._views.append(_View(place, {}))
        return self._views[-1]


def _is_telling(reading: Reading, text: str) -> bool:
    return reading.confidence >= (SURE if reading.text == text else LEGIBLE)


def _pool(views: Sequence[_View]) -> Reading:
    # A nearer view has more pixels, and so fewer errors than its confidence alone would say.
    widest = max(view.place.width if view.place else 1.0 for view in views)
    weights = [
        weight_of(view.best.confidence) * (view.place.width / widest if view.place else 1) ** 2
        for view in views
    ]
    count = sum(weights) ** 2 / sum(weight**2 for weight in weights)
    power = count / (1 + _SHARED_ERROR * (count - 1))
    shares = _mean([(weight, view.shares) for weight, view in zip(weights, views, strict=True)])
    reference = _likeliest(shares)
    slots: list[Shares] = [defaultdict(float) for _ in range(2 * len(reference) + 1)]
    for text, share in shares.items():
        for slot, symbol in zip(slots, align(text, reference), strict=True):
            slot[symbol] += share
    choices = [_choose(slot, power) for slot in slots]
    explained = min(sum(shares.values()), 1.0)
    trust = explained**power / (explained**power + (1 - explained) ** power)
    return Reading(
        "".join(choice.text for choice in choices),
        trust * math.prod(choice.confidence for choice in choices),
    )


def _shares_of(plate: Plate) -> Shares:
    text = fold(plate.text)
    shares = {text: max(chance_of(plate), _NEGLIGIBLE)}
    for rival in plate.candidates:
        if (other := fold(rival.text)) != text:
            shares[other] = shares.get(other, 0.0) + rival.confidence
    # Doubt that no candidate explains is laid on the weakest character, as far as that has it.
    # Other views then outvote it, unless they doubt the same one.
    doubts = [
        1 - own.confidence - sum(share for other, share in shares.items() if other[at:][:1] != mark)
        for at, (mark, own) in enumerate(zip(text, plate.characters, strict=False))
    ]
    if (doubt := min(max(doubts, default=0.0), 1 - sum(shares.values()))) > 0:
        weakest = doubts.index(max(doubts))
        shares[text[:weakest] + _UNKNOWN + text[weakest + 1 :]] = doubt
    return shares


def _mean(weighted: Sequence[tuple[float, Shares]]) -> Shares:
    total = sum(weight for weight, _ in weighted)
    mean: Shares = defaultdict(float)
    for weight, shares in weighted:
        for text, share in shares.items():
            mean[text] += share * weight / total
    return mean


def _likeliest(shares: Shares) -> str:
    return max(shares, key=lambda text: (_UNKNOWN not in text, shares[text]))


def _choose(slot: Shares, power: float) -> Reading:
    best = _likeliest(slot)
    total = sum((share / slot[best]) ** power for share in slot.values())
    return Reading(best, 1 / total)

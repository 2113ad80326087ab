"""Telling a burned-in clock or counter from a plate that stands still."""

from collections import deque

from hdtcore.plates.alphabet import fold
from hdtcore.results import Plate

_LEGIBLE = 0.7
_RESTLESS, _MOST = 3, 6
_MEMORY = 16


class TextChanges:
    """The texts read in one place. Misreadings come back to the true text; a clock never does.

    Attributes:
        since: When the text last changed, on the stream's clock.
    """

    def __init__(self, time: float) -> None:
        self.since = time
        self._texts: deque[str] = deque(maxlen=_MEMORY)
        self._novelty = 0

    @property
    def has_changed(self) -> bool:
        """Whether there has been more than one text."""
        return len(self._texts) > 1

    @property
    def is_restless(self) -> bool:
        """Whether new texts keep coming."""
        return self._novelty >= _RESTLESS

    def add(self, plate: Plate, time: float) -> None:
        """Take a read."""
        text = fold(plate.text)
        if plate.confidence < _LEGIBLE or (self._texts and text == self._texts[-1]):
            return
        if self._texts:
            step = -1 if text in self._texts else 1
            self._novelty, self.since = min(max(self._novelty + step, 0), _MOST), time
        self._texts.append(text)

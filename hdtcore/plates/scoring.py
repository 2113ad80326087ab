"""Scoring results against labels. O and 0 are counted alike throughout."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from hdtcore.geometry import overlap
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import Label
from hdtcore.results import Plate, Vehicle

CONFIDENT = 0.9
_MIN_OVERLAP = 0.25


@dataclass(slots=True)
class Score:
    """Counts over some files. A clip's plates are its vehicles, and its reads are its events.

    Attributes:
        files: Pictures and clips scored.
        plates: Labelled plates that have a text.
        found: Those with a read at their place.
        exact: Those whose best read there has their text.
        confident: Reads of labelled plates with a confidence of 0.9 or more.
        confident_wrong: Those of them with the wrong text.
        false: Reads in pictures and clips labelled as having no plate, and a clip's wrong or
            repeated events. Elsewhere a read may be of a plate that nobody labelled.
        mistakes: A line about each miss, misreading and false read.
    """

    files: int = 0
    plates: int = 0
    found: int = 0
    exact: int = 0
    confident: int = 0
    confident_wrong: int = 0
    false: int = 0
    mistakes: list[str] = field(default_factory=list)

    def add_picture(self, label: Label, reads: Sequence[Plate]) -> None:
        """Score the reads of a scene or a crop, which come best first."""
        self.files += 1
        if label.text is not None:
            self._add_plate(label, label.text, reads[0] if reads else None)
        for truth in label.plates or ():
            if truth.text is not None and truth.box is not None:
                there = (read for read in reads if overlap(read.box, truth.box) > _MIN_OVERLAP)
                self._add_plate(label, truth.text, next(there, None))
        if label.plates == ():
            self._add_false(label, reads)

    def add_clip(self, label: Label, reads: Sequence[Plate], vehicles: Sequence[Vehicle]) -> None:
        """Score the reads of all a clip's frames, and the vehicles that it confirmed."""
        self.files += 1
        spare = list(vehicles)
        for text in (truth.text for truth in label.plates or () if truth.text is not None):
            match = next((vehicle for vehicle in spare if fold(vehicle.text) == fold(text)), None)
            self._add_plate(label, text, match)
            if match is not None:
                spare.remove(match)
        self._add_false(label, spare if label.plates else reads)

    def figures(self) -> dict[str, int]:
        """Return every count by name."""
        return {name: count for name, count in asdict(self).items() if name != "mistakes"}

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading. A figure that the labels do not give is empty."""
        return {
            "files": str(self.files),
            "plates": str(self.plates),
            "found": f"{self.found / self.plates:.1%}" if self.plates else "",
            "exact": f"{self.exact / self.plates:.1%}" if self.plates else "",
            "wrong at ≥ 0.9": f"{self.confident_wrong} of {self.confident}",
            "false": str(self.false),
        }

    def _add_plate(self, label: Label, text: str, read: Plate | Vehicle | None) -> None:
        self.plates += 1
        if read is None:
            self.mistakes.append(f"{label.file}: {text} missed")
            return
        right = fold(read.text) == fold(text)
        self.found += 1
        self.exact += right
        self.confident += read.confidence >= CONFIDENT
        self.confident_wrong += read.confidence >= CONFIDENT and not right
        if not right:
            self.mistakes.append(
                f"{label.file}: {text} read as {read.text} ({read.confidence:.2f})"
            )

    def _add_false(self, label: Label, reads: Sequence[Plate | Vehicle]) -> None:
        self.false += len(reads)
        self.mistakes += [
            f"{label.file}: false {read.text} ({read.confidence:.2f})" for read in reads
        ]

"""Scoring results against labels. O and 0 are counted alike throughout."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from hdtcore.geometry import overlap
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import Label
from hdtcore.results import Plate, Vehicle
from hdtcore.tracking.alignment import similarity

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
        confident_wrong: Those of them with the wrong text, or that repeat an event.
        false: Reads in pictures and clips labelled as having no plate, and a clip's wrong or
            repeated events. Elsewhere a read may be of a plate that nobody labelled.
        frame_reads: Reads in a clip's frames that are within half a text of a labelled plate.
        frame_exact: Those of them that have its text.
        best_frame_exact: Labelled vehicles whose most confident such read has their text.
        mistakes: A line about each miss, misreading and false read.
    """

    files: int = 0
    plates: int = 0
    found: int = 0
    exact: int = 0
    confident: int = 0
    confident_wrong: int = 0
    false: int = 0
    frame_reads: int = 0
    frame_exact: int = 0
    best_frame_exact: int = 0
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
        texts = [truth.text for truth in label.plates or () if truth.text is not None]
        self._add_frames(texts, reads)
        for text in texts:
            match = next((vehicle for vehicle in spare if fold(vehicle.text) == fold(text)), None)
            self._add_plate(label, text, match)
            if match is not None:
                spare.remove(match)
        sure_mistakes = sum(vehicle.confidence >= CONFIDENT for vehicle in spare)
        self.confident += sure_mistakes
        self.confident_wrong += sure_mistakes
        self._add_false(label, spare if label.plates else reads)

    def figures(self) -> dict[str, int]:
        """Return every count by name."""
        return {name: count for name, count in asdict(self).items() if name != "mistakes"}

    def cells(self) -> dict[str, str]:
        """Return a table's row by heading. A figure that the labels do not give is empty."""
        frames = {
            "one frame": f"{self.frame_exact / max(self.frame_reads, 1):.1%}",
            "best frame": f"{self.best_frame_exact / max(self.plates, 1):.1%}",
        }
        return {
            "files": str(self.files),
            "plates": str(self.plates),
            "found": f"{self.found / self.plates:.1%}" if self.plates else "",
            "exact": f"{self.exact / self.plates:.1%}" if self.plates else "",
            **(frames if self.frame_reads else dict.fromkeys(frames, "")),
            "wrong at ≥ 0.9": f"{self.confident_wrong} of {self.confident}",
            "false": str(self.false),
        }

    def _add_frames(self, texts: Sequence[str], reads: Sequence[Plate]) -> None:
        """Score frames on their own. Clips have no boxes, so a read is of the nearest text."""
        own: dict[str, list[Plate]] = {text: [] for text in texts}
        for read in reads if texts else ():
            alike, nearest = max((similarity(read.text, text), text) for text in texts)
            if alike >= 0.5:
                own[nearest].append(read)
        for text, found in own.items():
            found.sort(key=lambda read: -read.confidence)
            right = [fold(read.text) == fold(text) for read in found]
            self.frame_reads += len(right)
            self.frame_exact += sum(right)
            self.best_frame_exact += sum(right[:1])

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

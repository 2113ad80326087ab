"""What each level of an object's hierarchy costs and contributes (the paper's section VI)."""

import time
from dataclasses import dataclass, field

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.hdt import proposals
from hdtcore.objects.labels import Example
from hdtcore.objects.model import ObjectModel
from hdtcore.objects.parser import ObjectParser
from hdtcore.objects.training.examples import Frame

_NEAR, _NEARER_BY_LEVEL = 5.0, 2.5  # pixels within which a part is right: the paper's k2 and k1


@dataclass(slots=True)
class Level:
    """Totals for one level, over all the pictures seen.

    Attributes:
        parts: How many parts it has.
        seconds: The CPU time of composing it.
        rows: For each proposal its energy, whether it is right, and a
            number for its picture and part.
    """

    parts: int
    seconds: float = 0.0
    rows: list[tuple[float, bool, int]] = field(default_factory=list)

    def curve(self, pictures: int) -> Floats:
        """Return (n, 2) of recall and precision, as more and more proposals are let in."""
        _, right, owners = np.array(sorted(self.rows)).reshape(-1, 3).T
        first = np.zeros(len(right))
        first[np.flatnonzero(right)[np.unique(owners[right > 0], return_index=True)[1]]] = 1
        recall = first.cumsum() / (self.parts * pictures)
        return np.column_stack([recall, right.cumsum() / np.arange(1, len(right) + 1)])


def true_leaves(model: ObjectModel, example: Example) -> Floats:
    """Return an example's points, or else those of its contour that match the model's leaves."""
    return Frame(model.shape, model.masks[0], model.shapes[0]).specimen(example).true_leaves


class Diagnosis:
    """Watches the search in every window of some labelled pictures."""

    def __init__(self, parser: ObjectParser) -> None:
        model = parser.model
        self._parser = parser
        self.levels = [Level(count) for count in np.bincount(model.structure.levels).tolist()]
        self.pictures = self.windows = 0

    def add(self, example: Example) -> None:
        """Parse one more picture."""
        model = self._parser.model
        structure, truth = model.structure, model.structure.places(true_leaves(model, example))
        ends = np.array(structure.nodes)[np.cumsum([level.parts for level in self.levels]) - 1] + 1
        for find in self._parser.finds(example.image):
            self.windows += 1
            search = (structure.hierarchy, model.hdt_weights, find.evidence.maps, model.pruning)
            before = 0.0
            for level, end in zip(self.levels, ends.tolist(), strict=True):
                began = time.process_time()
                chart = proposals(*search, nodes=end)
                spent = time.process_time() - began
                level.seconds, before = level.seconds + max(spent - before, 0), max(spent, before)
            for part, height in enumerate(structure.levels):
                states, energies = chart[structure.nodes[part]]
                if len(energies):
                    places = find.place.to_frame(states[:, :2], model.shape)
                    right = np.hypot(*(places - truth[part]).T) < _NEAR + _NEARER_BY_LEVEL * height
                    owner = self.pictures * len(truth) + part
                    rows = zip(energies.tolist(), right.tolist(), strict=True)
                    self.levels[height].rows += [(energy, fit, owner) for energy, fit in rows]
        self.pictures += 1

"""The evidence from which a find's confidence is calibrated."""

import math
from typing import NamedTuple

from hdtcore.arrays import Floats
from hdtcore.geometry import bounding_box
from hdtcore.plates.edges import is_at_edge
from hdtcore.plates.outline import Outline
from hdtcore.plates.reader import Read
from hdtcore.plates.windows import plate_size
from hdtcore.results import Reading


class Cues(NamedTuple):
    """The inputs of the two logistic models."""

    constant: float
    text_odds: float
    """The log-odds of the best text over all tilings."""
    likeness: float
    root: float
    parse_score: float
    missing_leaves: float
    smallness: float
    shortness: float
    letters_only: float
    at_edge: float
    """1 if the frame's edge may have cut characters off."""

    def with_text(self, best: Reading) -> "Cues":
        """Return the cues that the same find would have if this were its best text."""
        return self._replace(**_text_cues(best))


def gather_cues(outline: Outline, corners: Floats, read: Read, shape: tuple[int, ...]) -> Cues:
    """Describe a find whose `corners` are in a frame of this shape."""
    return Cues(
        constant=1.0,
        likeness=min(max(read.likeness, -8.0), 8.0),
        root=min(max(outline.root, -8.0), 8.0),
        parse_score=outline.score / 10,
        missing_leaves=outline.missing,
        smallness=max(0.0, math.log(60 / plate_size(corners))),
        at_edge=is_at_edge(bounding_box(corners), (shape[1], shape[0])),
        **_text_cues(read.candidates[0]),
    )


def _text_cues(best: Reading) -> dict[str, float]:
    return {
        "text_odds": math.log((best.confidence + 1e-3) / (1 - best.confidence + 1e-3)),
        "shortness": max(0, 6 - len(best.text)),
        "letters_only": best.text.replace("0", "O").replace("1", "I").isalpha(),
    }

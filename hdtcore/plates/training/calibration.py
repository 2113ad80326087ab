"""Calibration: the whole parser runs on held-out pictures, and its cues are fitted to the truth."""

from collections.abc import Iterator

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.geometry import bounding_box, box_corners, overlap
from hdtcore.learning import camera
from hdtcore.learning.chance import Rng, log_between, pick
from hdtcore.learning.logistic import fit_logistic
from hdtcore.parsers import Hints
from hdtcore.plates.alphabet import fold
from hdtcore.plates.cues import Cues
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.training.corpus import Scene
from hdtcore.plates.training.view_samples import Target, View, ViewSampler

_SHAPE = (192, 320)
_MIN_OVERLAP = 0.35
# These views put plates at the edge, and make them small, far more often than signs.
_SAY_NOTHING_OF_PRESENCE = {"at_edge": 0.0, "smallness": 0.0, "missing_leaves": 0.0}


def calibrate(
    rng: Rng, parser: PlateParser, sampler: ViewSampler, count: int
) -> tuple[Floats, Floats]:
    """Return the logistic weights for presence and for correctness, from about `count` pictures."""
    presence: list[tuple[float, ...]] = []
    correctness: list[tuple[float, ...]] = []
    for view in _views(rng, sampler, count):
        for find in parser.finds(view.image, Hints()):
            fits = [(overlap(find.box, bounding_box(t.corners)), t.text) for t in view.targets]
            fit, text = max(fits, key=lambda pair: pair[0], default=(0.0, None))
            if view.targets and not fit:
                continue  # elsewhere in a scene, it may be a plate that nobody labelled
            presence.append((*find.cues._replace(**_SAY_NOTHING_OF_PRESENCE), fit > _MIN_OVERLAP))
            if fit > _MIN_OVERLAP and text is not None:
                # Where a font draws O and 0 alike the labels are guesses, and no guide.
                correctness.append((*find.cues, fold(find.read.candidates[0].text) == fold(text)))
    return _fit(presence), _fit(correctness)


def _fit(rows: list[tuple[float, ...]]) -> Floats:
    table = np.array(rows, np.float64).reshape(-1, len(Cues._fields) + 1)
    return fit_logistic(table[:, :-1], table[:, -1])


def _views(rng: Rng, sampler: ViewSampler, count: int) -> Iterator[View]:
    for scene in sampler.fold.scenes:
        yield View(
            scene.image, [Target(box_corners(p.box), False, p.rows, p.text) for p in scene.plates]
        )
    for _ in range(count // 3):
        centre = rng.uniform(0.12, 0.88, 2) * _SHAPE[::-1]  # near an edge, the frame cuts the plate
        turn = camera.random_view(rng, strength=pick(rng, [0.2, 0.4, 0.9]))
        yield sampler.plate(
            rng, _SHAPE, tuple(centre), log_between(rng, 40, 150), turn=turn, hide=0.02
        )
        yield sampler.clutter(rng, _SHAPE, 18)
        sign = pick(rng, sampler.fold.negatives)
        middle = rng.uniform(0.3, 0.7, 2) * sign.shape[::-1]
        yield sampler.place(rng, Scene(sign, []), _SHAPE, tuple(middle), log_between(rng, 0.7, 3))

"""Learning the labellers' habits, which `faces.habits` applies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces import rotations
from hdtcore.faces.aligner import Aligner
from hdtcore.faces.channels import LANDMARK_STRIDE
from hdtcore.faces.habits import HABITS_SHAPE, terms
from hdtcore.faces.markup import LANDMARKS, VIEWS, framing
from hdtcore.faces.training.corpus import Portrait
from hdtcore.faces.windows import FaceCrop
from hdtcore.geometry import as_complex, as_points
from hdtcore.learning.chance import Rng

_OTHER_LABELLERS, _VIEW_RIDGE, _SHAPE_RIDGE = 0.1, 1.0, 0.3


def learn_habits(rng: Rng, aligner: Aligner, portraits: Sequence[Portrait]) -> Floats:
    """Return the ridge regression from an aligner's points to labels that are not mirrored."""
    inputs = np.zeros((len(portraits), HABITS_SHAPE[0]))
    steps, weights = np.zeros((len(inputs), LANDMARKS, 2)), np.zeros((len(inputs), LANDMARKS))
    for row, portrait in enumerate(portraits):
        if aligned := aligner(portrait.image, [FaceCrop(*framing(portrait.points))])[0]:
            # As askew as a tracked crop is. The labels' own axes would give the answer away.
            crop = replace(aligned.crop, angle=aligned.crop.angle + rng.normal(0, 0.05))
            found, wanted = (as_complex(own.points) / crop.turn for own in (aligned, portrait))
            turn = rotations.turn_of(rotations.spun(aligned.rotation, -crop.angle))
            inputs[row], spread = terms(as_points(found), turn)
            steps[row] = as_points(wanted - found) / spread
            counted = (portrait.trust == 1) & (np.abs(wanted - found) < LANDMARK_STRIDE)
            # Groups of labellers differ, and it is the iBUG sets that define the markup.
            weights[row] = counted * (1 if portrait.plain else _OTHER_LABELLERS)
    ridge = np.diag([_VIEW_RIDGE] * len(VIEWS) + [_SHAPE_RIDGE] * 2 * LANDMARKS)
    habits = np.empty(HABITS_SHAPE)
    for point in range(LANDMARKS):
        weighted = inputs.T * weights[:, point]
        habits[:, point] = np.linalg.solve(weighted @ inputs + ridge, weighted @ steps[:, point])
    return habits

"""Calibration: the whole parser runs on held-out pictures, and its cues are fitted to the truth."""

import cv2
import numpy as np

from hdtcore.arrays import Floats
from hdtcore.geometry import containment, mask_box, overlap
from hdtcore.learning.logistic import fit_logistic
from hdtcore.objects.model import Cues, ObjectModel
from hdtcore.objects.parser import ObjectParser
from hdtcore.objects.training.variation import Variations

DEFAULT_PRESENCE = Cues(-9.7, 0.66, 2.3, -3.5, 1.85, 4.6, 4.4, 0.6)
"""For models with too few examples to hold any out. It was fitted over six models of one horse,
car or cow each, on other training pictures of their kind and on pictures of rooms and streets."""

# How firmly each weight keeps its default. Examples seldom vary in size as a camera's objects do.
_FIRMNESS = Cues(0.05, 10, 100, 0.3, 3, 0.3, 0.3, 10)
_MOST_PICTURES = 100


def calibrate(model: ObjectModel, training: Variations, held_out: Variations) -> Floats:
    """Return the logistic weights for presence."""
    parser, rows = ObjectParser(model), []
    for specimen in held_out.specimens[:_MOST_PICTURES]:
        image, box = specimen.example.image, mask_box(specimen.example.mask)
        for find in parser.finds(image):
            # Away from the mask there may be another of these objects, which nobody marked.
            if (fit := overlap(find.box, box)) > 0.6 or (fit < 0.4 and containment(find.box, box)):
                rows.append((*find.cues, fit > 0.6))
    side = round(model.sizes[2] / 2**0.5)
    for picture in training.clutter + training.scenery + held_out.scenery:
        for turned in (picture, cv2.transpose(picture)):
            image = cv2.cvtColor(cv2.resize(turned, (side, side)), cv2.COLOR_YCrCb2BGR)
            rows += [(*find.cues, False) for find in parser.finds(image)]
    table = np.array(rows, np.float64).reshape(-1, len(Cues._fields) + 1)
    prior, ridge = np.array(DEFAULT_PRESENCE), np.array(_FIRMNESS)
    return fit_logistic(table[:, :-1], table[:, -1], prior=prior, ridge=ridge)

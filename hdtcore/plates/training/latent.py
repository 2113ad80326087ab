"""What the labels leave out, inferred by the model so far: corners, rows, and hard negatives."""

import numpy as np

from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import bounding_box, box_corners, containment, overlap
from hdtcore.hdt.windows import distinct, open_windows
from hdtcore.plates.outline import Outliner, default_weights
from hdtcore.plates.training.corpus import Fold, Scene
from hdtcore.plates.windows import PlateWindow

_SMALLEST_LABELLED = 60.0


def settle_corners(fold: Fold, parts: FilterBank) -> None:
    """Give corners to each plate that has none, where a whole parse agrees with its box."""
    outliner = Outliner(default_weights())
    for plate in fold.crops + fold.scene_plates:
        window = PlateWindow.around(box_corners(plate.box))
        outlines = []
        for _ in range(2):  # a loose box gives a poor window; the first parse gives a better one
            outline = outliner(parts(window.pixels(plate.image)[None])[0])
            if outline is None:
                break
            outlines.append(window.to_frame(outline.corners))
            window = PlateWindow.around(outlines[-1])
        if outline is None or outline.missing or plate.corners is not None:
            continue
        first, second = outlines
        box = bounding_box(second)
        steady = np.abs(first - second).max() < 0.05 * window.size
        if steady and overlap(box, plate.box) > 0.5 and box[2] > 0.75 * plate.box[2]:
            plate.corners = (first + second) / 2
            if plate.rows is None and abs(outline.two_rows) > 3:
                plate.rows = outline.rows


def false_windows(fold: Fold, root: FilterBank) -> list[tuple[Scene, PlateWindow]]:
    """Return the windows that the root's map opens where there is no plate."""
    found = []
    for scene in fold.scenes + [Scene(image, []) for image in fold.negatives]:
        windows = open_windows(PlateWindow, root, scene.image, threshold=-2.5)
        for window in distinct(windows, limit=12):
            middle = (window.x - 2, window.y - 2, 4, 4)
            on_plate = any(containment(middle, plate.box) for plate in scene.plates)
            # Small plates in the background often have no label.
            maybe_plate = scene.plates and window.size < _SMALLEST_LABELLED and window.score > -1
            if not (on_plate or maybe_plate):
                found += [(scene, window)] * (3 if window.score > -1 else 1)
    return found

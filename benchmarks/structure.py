"""Does the hierarchy earn its place? The whole HDT against its root term alone.

    python benchmarks/structure.py DATA

The root alone gives a rectangle from the centre, roll, width and height at its map's peak. Both
sides share the filters and the reader. Real plates, turned and covered at random, give the share
read exactly; rendered plates pasted over them give the error in the corners.
"""

import sys
from pathlib import Path

from timing import table  # isort: skip
import numpy as np

from hdtcore import Hints
from hdtcore.arrays import Floats
from hdtcore.features.filterbank import CELL_ORIGIN
from hdtcore.geometry import bounding_box, box_corners, overlap
from hdtcore.learning.camera import turn_matrix
from hdtcore.learning.chance import Rng
from hdtcore.models.archive import read_archive
from hdtcore.plates import channels
from hdtcore.plates.alphabet import fold
from hdtcore.plates.model import PlateModel
from hdtcore.plates.outline import Outline, Outliner
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.rendering.typefaces import make_typefaces
from hdtcore.plates.training.corpus import Fold, read_crops, read_scenes
from hdtcore.plates.training.view_samples import View, ViewSampler

VIEWS = 1200
SIZE = 100
# Yaw, pitch and roll in degrees, and the chance that an end or a corner is covered.
CASES = {"as photographed": (0, 0, 0, 0), "oblique": (45, 25, 25, 0), "partly hidden": (0, 0, 0, 1)}


class RootAlone(Outliner):
    """Takes the plate's outline from the root's maps, and composes nothing."""

    def __call__(self, maps: Floats) -> Outline:
        """Return the rectangle at the peak."""
        row, column = np.unravel_index(maps[channels.PLATE].argmax(), maps.shape[1:])
        cell = maps[:, row, column]
        offset = channels.OFFSETS + 2 * channels.PLATE
        centre = complex(column + cell[offset], row + cell[offset + 1])
        sides = box_corners((-0.5, -0.5, 1, 1)) * np.exp(
            cell[[channels.LOG_WIDTH, channels.LOG_HEIGHT]]
        )
        points = centre + np.exp(1j * cell[channels.ROLL]) * (sides @ [1, 1j])
        corners = np.column_stack([points.real, points.imag]) * channels.PART_STRIDE + CELL_ORIGIN
        two_rows = float(cell[channels.TWO_ROWS])
        return Outline(corners, 1 + (two_rows > 0), 0, float(cell[channels.PLATE]), two_rows, 0)


def random_turn(rng: Rng, degrees: tuple[int, ...]) -> Floats:
    """Return a turn of between half and all of these angles, either way."""
    angles = np.radians(degrees) * rng.uniform(0.5, 1, 3) * rng.choice([-1, 1], 3)
    return turn_matrix(*angles)


def measure(parser: PlateParser, views: list[View], rendered: set[str | None]) -> str:
    """Return the share of real plates read exactly, and the rendered ones' mean corner error."""
    exact, errors = [], []
    for view in views:
        truth = view.targets[0]
        there = [
            find
            for find in parser.finds(view.image, Hints())
            if overlap(find.box, bounding_box(truth.corners)) > 0.25
        ]
        best = max(there, key=lambda find: find.read.candidates[0].confidence, default=None)
        if truth.text in rendered and best is not None:
            errors.append(np.hypot(*(best.corners - truth.corners).T).mean() / SIZE)
        elif truth.text and truth.text not in rendered:
            exact.append(
                best is not None and fold(best.read.candidates[0].text) == fold(truth.text)
            )
    return f"{np.mean(exact):.1%}, {np.mean(errors):.1%}"


def report(data: Path) -> None:
    """Print the comparison."""
    data, rng = data / "plates", np.random.default_rng(5)
    scenes = [scene for _, scene in read_scenes(data / "scenes/dev")]
    crops = read_crops(data / "crops/dev")
    dev = Fold(crops, [s for s in scenes if s.plates], [s.image for s in scenes if not s.plates])
    sampler = ViewSampler(rng, dev, make_typefaces(rng, stroked=20), VIEWS // 2)
    model = PlateModel.from_archive(read_archive("plates"))
    whole, root = PlateParser(model), PlateParser(model)
    root.outliner = RootAlone(model.hdt_weights)
    rendered = {plate.text for plate in sampler.rendered}
    views = [
        [
            sampler.plate(
                rng, (192, 256), (128, 96), SIZE, turn=random_turn(rng, tuple(degrees)), hide=hide
            )
            for _ in range(VIEWS)
        ]
        for *degrees, hide in CASES.values()
    ]
    table(
        ["Exact, and corner error", *map(str.capitalize, CASES)],
        (
            [name, *(measure(parser, own, rendered) for own in views)]
            for name, parser in (("Root alone", root), ("Whole HDT", whole))
        ),
    )


if __name__ == "__main__":
    report(Path(sys.argv[1]))

"""How often `Plate.whole` is right, on plates as they are and partly covered.

    python benchmarks/wholeness.py DATA [--fit]

DATA holds `plates/`. With `--fit`, print the weights for `hdtcore.plates.wholeness` instead, from
the training scenes and other rendered plates.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import timing  # noqa: F401  # isort: skip
import cv2
import numpy as np

from hdtcore import Hints, read_image
from hdtcore.arrays import Image
from hdtcore.geometry import Box, bounding_box, box_corners, containment, side_lengths
from hdtcore.learning.camera import paste
from hdtcore.learning.chance import Rng, between, pick
from hdtcore.learning.logistic import fit_logistic
from hdtcore.models.archive import read_archive
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import read_labels
from hdtcore.plates.model import PlateModel
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.rendering.typefaces import make_typefaces
from hdtcore.plates.scoring import CONFIDENT
from hdtcore.plates.wholeness import Signs, is_plainly_cut, signs_of

_LAYOUTS = [
    ("long", "@@-###-@@"), ("long", "#@@ ####"), ("long", "@@ ###"), ("long", "@ @@ #"),
    ("short", "#@@@ ###"), ("short", "@@@ ###"), ("short", "@@###"), ("medium", "@@@-####"),
    ("medium", "@@@-###"), ("stacked", "##-@#/####"),
]  # fmt: skip


class Sample(NamedTuple):
    """A plate in the middle of a small grey picture."""

    image: Image
    box: Box
    text: str


def real(rng: Rng, folder: Path, *, shrink: bool = False) -> Iterator[Sample]:
    """Yield the transcribed plates of some scenes, at most 140 pixels wide or, if shrunk, 80."""
    for label in read_labels(folder):
        for plate in label.plates or ():
            if plate.text and plate.box:
                x, y, width, height = plate.box
                size = max(width, 1.5 * height)
                left, top = int(max(0, x - 0.8 * size)), int(max(0, y - 0.5 * size))
                right, bottom = int(x + width + 0.8 * size), int(y + height + 0.5 * size)
                image = read_image(folder / label.file)[top:bottom, left:right]
                zoom = min(1, (between(rng, 45, 80) if shrink else 140) / size)
                image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                box = ((x - left) * zoom, (y - top) * zoom, width * zoom, height * zoom)
                yield Sample(image, box, plate.text)


def rendered(rng: Rng, count: int) -> Iterator[Sample]:
    """Yield rendered plates of 4 to 8 characters, on blotches."""
    typefaces = make_typefaces(rng, stroked=3)
    choices = {"@": "ABCDEFGHJKLMNPRSTUVXYZ", "#": "0123456789"}
    for _ in range(count):
        design, layout = pick(rng, _LAYOUTS)
        text = "".join(pick(rng, choices.get(place, place)) for place in layout)
        plate = render_plate(rng, typefaces, design=design, text=text)
        width, height = np.array(side_lengths(plate.corners)) / side_lengths(plate.corners)[0]
        corners = box_corners((-width / 2, -height / 2, width, height)) * between(rng, 70, 140)
        corners = corners @ (np.eye(2) + rng.normal(0, 0.05, (2, 2))) + (160, 80)
        image = cv2.resize(rng.integers(40, 140, (4, 8), np.uint8), (320, 160))
        paste(image, plate.image, plate.corners, corners)
        yield Sample(image, bounding_box(corners), "".join(filter(str.isalnum, text)))


def covered(rng: Rng, sample: Sample) -> Sample:
    """Hide 20% to 55% of a plate, at one end, behind a grainy post or body of any shade."""
    image, (x, y, width, height), _ = sample
    share, side = between(rng, 0.2, 0.55), pick(rng, [-1, 1])
    rows, columns = np.indices(image.shape, np.float32)
    rise = rows - y - height / 2
    edge = (0.5 - share) * width + rng.normal(0, 0.15) * rise + rng.random() * rise**2 / width
    depth = side * (columns - x - width / 2) - edge
    reach = between(rng, share + 0.05, 1.5) * width
    opacity = np.clip(np.minimum(depth, reach - depth) / between(rng, 1, 2), 0, 1)
    grain = rng.normal(between(rng, 10, 230), between(rng, 0, 35), rng.integers(2, 40, 2))
    thing = np.clip(cv2.resize(grain, image.shape[::-1]), 0, 255)
    return sample._replace(image=(image + opacity * (thing - image)).astype(np.uint8))


def covered_from_above_or_below(rng: Rng, sample: Sample) -> Sample:
    """Do as `covered` does, to the top or the bottom."""
    x, y, width, height = sample.box
    turned = covered(rng, Sample(sample.image.T, (y, x, height, width), sample.text))
    return sample._replace(image=np.ascontiguousarray(turned.image.T))


def signs_in(parser: PlateParser, samples: list[Sample], *, right: bool) -> list[tuple[Signs, int]]:
    """Return the signs and rows of the plates that are read rightly, or of those that are not."""
    table = []
    for image, box, text in samples:
        finds = [find for find in parser.finds(image, Hints()) if containment(find.box, box) > 0.4]
        find = max(finds, key=lambda find: find.cues.root + find.cues.likeness, default=None)
        if find is None or is_plainly_cut(image, find):
            continue
        if (fold(find.read.candidates[0].text) == fold(text)) == right:
            table.append((signs_of(image, find), find.rows))
    return table


def fit(clear: list[Signs], hidden: list[Signs], false_alarms: float) -> Signs:
    """Return weights that take this share of the clear plates for hidden ones."""
    outcomes = np.repeat([0.0, 1.0], [len(clear), len(hidden)])
    weights = fit_logistic(np.array(clear + hidden), outcomes)
    weights[0] -= np.quantile(np.array(clear) @ weights, 1 - false_alarms)
    return Signs(*weights.round(2).tolist())


def print_weights(rng: Rng, parser: PlateParser, train: Path) -> None:
    """Fit both models. A cover that misses the text gives no example."""
    samples = [*real(rng, train), *real(rng, train, shrink=True), *rendered(rng, 800)]
    clear = signs_in(parser, samples, right=True)
    ends = signs_in(parser, [covered(rng, sample) for sample in samples], right=False)
    print("HIDDEN_END =", fit([signs for signs, _ in clear], [signs for signs, _ in ends], 0.015))
    tall = [sample for sample in samples if sample.box[2] < 1.7 * sample.box[3]]
    halves = signs_in(
        parser, [covered_from_above_or_below(rng, each) for each in tall], right=False
    )
    one_row = [[signs for signs, rows in table if rows == 1] for table in (clear, halves)]
    print("HIDDEN_ROW =", fit(one_row[0], one_row[1], 0.005))


def report(name: str, parser: PlateParser, samples: list[Sample]) -> None:
    """Print how many reads are right and wrong, and how many of each pass for whole."""
    counts: Counter[str] = Counter()
    for image, box, text in samples:
        plates = (plate for plate in parser.parse(image) if containment(plate.box, box) > 0.4)
        if plate := next(plates, None):
            outcome = "right" if fold(plate.text) == fold(text) else "wrong"
            counts[outcome] += 1
            counts[f"{outcome} and whole"] += plate.whole
            counts[f"{outcome} at {CONFIDENT}"] += plate.confidence >= CONFIDENT
    print(f"{name}: {len(samples)} plates;", ", ".join(f"{counts[k]} {k}" for k in sorted(counts)))


def main() -> None:
    """Print the figures, or the weights."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--fit", action="store_true")
    arguments = options.parse_args()
    parser = PlateParser(PlateModel.from_archive(read_archive("plates")))
    plates, rng = arguments.data / "plates", np.random.default_rng(int(arguments.fit))
    if arguments.fit:
        print_weights(rng, parser, plates / "scenes/train")
        return
    groups = {name: list(real(rng, plates / name)) for name in ("scenes/dev", "benchmark")}
    drawn = list(rendered(rng, 600))
    groups["rendered, 6 to 8 characters"] = [sample for sample in drawn if len(sample.text) > 5]
    groups["rendered, 4 or 5 characters"] = [sample for sample in drawn if len(sample.text) <= 5]
    for name, samples in groups.items():
        report(name, parser, samples)
        report("  an end covered", parser, [covered(rng, sample) for sample in samples * 2])
    groups["rendered, two rows"] = [sample for sample in drawn if len(sample.text) == 8]
    for name, samples in groups.items():
        level = [covered_from_above_or_below(rng, sample) for sample in samples]
        report(f"{name}, top or bottom covered", parser, level)


if __name__ == "__main__":
    main()

"""Teach each object of docs/performance.md by the command line, and score and time the models.

    python benchmarks/objects.py DATA MODELS

DATA holds `objects/` and `faces/`. Models already in the folder MODELS are not taught again.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import HDTD, json_lines, milliseconds  # isort: skip
import cv2
import numpy as np

import hdtcore
from hdtcore.arrays import Flags, Floats, Image
from hdtcore.faces.labels import read_labels
from hdtcore.fields.shape_learning import learn_shapes
from hdtcore.fields.shapes import foreground_chances
from hdtcore.geometry import mask_overlap
from hdtcore.objects.cutout import Cutter, grab_cut
from hdtcore.objects.diagnostics import true_leaves
from hdtcore.objects.labels import Example, read_folder
from hdtcore.objects.parser import ObjectParser
from hdtcore.objects.windows import Place

DATA, MODELS = map(Path, sys.argv[1:])
OBJECTS, FACES = DATA / "objects", DATA / "faces/landmarks"


def teach(name: str, *options: object) -> Path:
    """Return a model's path, after printing how long it took to teach."""
    if not (path := MODELS / f"{name}.hdt").exists():
        began = time.monotonic()
        command = [*HDTD, "train", "object", "--out", str(path), *map(str, options)]
        cost = milliseconds(partial(subprocess.run, command, check=True, capture_output=True))
        print(f"{name}: taught in {time.monotonic() - began:.1f} s, {cost / 1000:.1f} s of CPU")
    return path


def score(model: Path, folder: Path, *options: object) -> None:
    """Print `hdtd eval`'s figures."""
    (figures,) = json_lines([*HDTD, "eval", "--json"], "--parser", model, folder, *options)
    shown = {name: round(value, 3) for name, value in figures.items() if name != "sources"}
    print(f"{model.stem} on {folder.relative_to(DATA)}: {shown}")


def load(model: Path) -> ObjectParser:
    """Return a warm parser."""
    parser = hdtcore.load(model)
    assert isinstance(parser, ObjectParser)
    parser.warm_up()
    return parser


def best_mask(parser: ObjectParser, image: Image) -> Flags:
    """Return the best object's mask, or an empty one."""
    found = parser.parse(image)
    return parser.segment(image, found[0]) if found else np.zeros(image.shape[:2], bool)


def time_beside_grab_cut(parser: ObjectParser, examples: list[Example]) -> None:
    """Print mean times at 320x240, and the parse's on the same scene tiled."""
    rows = []
    for example in examples:
        image = cv2.resize(example.image, (320, 240))
        box = cv2.boundingRect(cv2.resize(example.mask.view(np.uint8), (320, 240)))
        box = (max(box[0], 1), max(box[1], 1), box[2], box[3])
        blank = np.zeros((240, 320), np.uint8), box, np.zeros((1, 65)), np.zeros((1, 65))
        works: tuple[Callable[[], object], ...] = (
            partial(parser.parse, image),
            partial(best_mask, parser, image),
            partial(cv2.grabCut, image, *blank, 5, cv2.GC_INIT_WITH_RECT),
        )
        rows.append(list(map(milliseconds, works)))
    parse, both, peer = np.mean(rows, 0)
    print(f"  GrabCut {peer:.0f} ms; parse {parse:.1f} ms (1/{peer / parse:.1f})", end=", ")
    print(f"with the mask {both:.1f} ms (1/{peer / both:.1f})")
    tiles = [cv2.resize(example.image, (320, 240)) for example in examples]
    for side in (2, 4, 6):
        mosaic = np.vstack([np.hstack(tiles[row * side : (row + 1) * side]) for row in range(side)])
        cost = milliseconds(partial(parser.parse, mosaic), 3)
        count = len(parser.parse(mosaic))
        print(f"  {side} by {side} pictures: {cost / side**2:.1f} ms each, {count} found")


def vary_pose(parser: ObjectParser, examples: list[Example]) -> None:
    """Print detection with the objects mirrored, tilted and scaled."""
    rates = {}
    for name, (zoom, degrees, mirrored) in {
        "mirrored": (1, 0, True),
        "tilted 15": (1, 15, False),
        "tilted -25": (1, -25, False),
        "x0.58": (0.58, 0, False),
        "x1.73": (1.73, 0, False),
    }.items():
        hits = []
        for example in examples:
            height, width = example.mask.shape
            place = Place(width / 2, height / 2, 1 / zoom, np.radians(degrees), mirrored)
            shape = round(height * max(zoom, 1)), round(width * max(zoom, 1))
            truth = place.mask(example.mask, shape)[::2, ::2] > 127
            hits.append(
                mask_overlap(best_mask(parser, place.pixels(example.image, shape)), truth) > 0.5
            )
        rates[name] = f"{statistics.fmean(hits):.1%}"
    print("  detection:", rates)


def compare_finishers(parser: ObjectParser, examples: list[Example]) -> None:
    """Print the pixel accuracy of the same log-odds, finished in each way."""
    cutter, size = Cutter(parser.model), parser.model.masks.shape[:0:-1]
    field = learn_shapes(list(parser.model.masks > 127))
    finishers: dict[str, Callable[[Image, Floats], Image]] = {
        "threshold": lambda window, odds: (odds > 0).astype(np.float32),
        "GrabCut": grab_cut,
        "latent shape field": lambda window, odds: cv2.resize(
            foreground_chances(field, np.asarray(cv2.resize(odds, size))), odds.shape[::-1]
        ),
    }
    rows = {name: list[tuple[float, float]]() for name in finishers}
    for example in examples:
        for found in parser.parse_crop(example.image):
            place, window, odds = cutter.odds(example.image, found)
            for name, finish in finishers.items():
                mask = cutter.to_frame(place, finish(window, odds), example.mask.shape)
                cost = milliseconds(partial(finish, window, odds))
                rows[name].append((float((mask == example.mask).mean()), cost))
    print(
        "  finishers:",
        {name: "{:.2%} in {:.1f} ms".format(*np.mean(own, 0)) for name, own in rows.items()},
    )


def compare_with_root(parser: ObjectParser, examples: list[Example]) -> None:
    """Print how the best window's leaves do when they stay where the root's template has them."""
    errors, usual = [], parser.model.shapes.mean(0)
    for example in examples:
        truth = true_leaves(parser.model, example)
        for _, find in parser.ranked(example.image)[:1]:
            both = (usual, find.parse.states[: len(usual), :2])
            errors.append(
                [
                    np.hypot(*(find.place.to_frame(own, parser.model.shape) - truth).T).mean()
                    for own in both
                ]
            )
    print("  leaf error: root alone {:.1f} px, whole HDT {:.1f} px".format(*np.mean(errors, 0)))


def face_experiment() -> None:
    """Teach 200 faces with their landmarks as leaves, and score 80 others in two ways."""
    files = {}
    for split, source, count in (("train", "lfpw-train", 200), ("dev", "lfpw-test", 80)):
        labels = [label for label in read_labels(FACES / split) if label.source == source][:count]
        files[split] = MODELS / f"{split}.jsonl"
        files[split].write_text(
            "\n".join(json.dumps({"image": own.image, "points": own.points}) for own in labels)
        )
    for dictionary in ("classic", "learned"):
        options = (
            "--images",
            FACES / "train",
            "--points",
            files["train"],
            "--dictionary",
            dictionary,
        )
        score(teach(f"faces-{dictionary}", *options), FACES / "dev", "--points", files["dev"])
    parser, errors = hdtcore.load("faces"), []
    for label in labels:
        faces = parser.parse(hdtcore.read_image(FACES / "dev" / label.image))
        errors.append(
            min(np.hypot(*(face.landmarks - np.array(label.points)).T).mean() for face in faces)
        )
    print(f"the face parser on the same faces: {np.mean(errors):.2f} px")


def main() -> None:
    """Print every table."""
    MODELS.mkdir(exist_ok=True)
    horses = [label.example() for label in read_folder(OBJECTS / "horses/dev")]
    for kind, name, tests in (
        ("cows", "cow29", ("cows_leeds", "cows")),
        ("cars", "car009", ("cars",)),
        ("horses", "horse080", ("horses",)),
    ):
        train = OBJECTS / kind / "train"
        model = teach(name, "--images", train / f"images/{name}.jpg", "--masks", train / "masks")
        for folder in (*(f"{test}/dev" for test in tests), "backgrounds"):
            score(model, OBJECTS / folder)
    models = [model]
    for dictionary in ("classic", "learned"):
        options = (
            "--images",
            train / "images",
            "--masks",
            train / "masks",
            "--val",
            train.parent / "val",
        )
        models.append(teach(f"horses-{dictionary}", *options, "--dictionary", dictionary))
        for folder in ("horses/dev", "backgrounds"):
            score(models[-1], OBJECTS / folder)
    for model in models:
        print(model.stem)
        for measure in (time_beside_grab_cut, vary_pose):
            measure(load(model), horses[::2][:40])
        for measure in (compare_finishers, compare_with_root):
            measure(load(model), horses)
    face_experiment()


if __name__ == "__main__":
    main()

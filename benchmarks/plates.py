"""Accuracy, CPU time, false plates and calibration of the plate parser, beside a peer.

    python benchmarks/plates.py DATA --peer "uv run plates_fastanpr_ppocr.py"

DATA holds `plates/` and `faces/`. The peer's command is given image paths, and prints a JSON line
for each with `cpu_ms` and `plates`. Both sides are timed from the decoded image to its texts. As in
`hdtd parse`, hdtd decodes to grey.
"""

import argparse
import itertools
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path

from timing import json_lines, table  # isort: skip
import hdtcore
from hdtcore import Parser, Plate, read_image
from hdtcore.geometry import overlap
from hdtcore.labels import LABELS_FILE
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import read_labels
from hdtcore.plates.scoring import Score

Run = tuple[list[list[Plate]], list[float]]
"""Each image's reads, and its milliseconds."""


def run_ours(parser: Parser[Plate], paths: list[Path], *, crops: bool) -> Run:
    """Parse the images in this process."""
    reads, times = [], []
    for path in paths:
        image = read_image(path)
        began = time.process_time()
        reads.append(parser.parse_crop(image) if crops else parser.parse(image))
        times.append(1000 * (time.process_time() - began))
    return reads, times


def run_peer(command: str, paths: list[Path], *, crops: bool) -> Run:
    """Run the peer's command on the images."""
    lines = json_lines(command, *["--crops"] * crops, *paths)
    nowhere = ((0, 0), (0, 0), (0, 0), (0, 0))
    reads = [
        [
            Plate(found["text"], found["confidence"], tuple(found["box"]), nowhere, 1, (), ())
            for found in sorted(line["plates"], key=lambda found: -found["confidence"])
        ]
        for line in lines
    ]
    return reads, [line["cpu_ms"] for line in lines]


def compare(parser: Parser[Plate], folder: Path, peer: str | None, rounds: int) -> list[str]:
    """Return both sides' scores and times, taking turns so that they meet the same machine."""
    # Texts that were kept because two machines agreed on them are the easy ones.
    lines = map(json.loads, (folder / LABELS_FILE).read_text().splitlines())
    easy = {line["image"] for line in lines if line.get("label") == "ocr-agreed" and "text" in line}
    labels = [label for label in read_labels(folder) if label.file not in easy]
    paths, crops = [folder / label.file for label in labels], labels[0].text is not None
    ours, theirs = list[Run](), list[Run]()
    for _ in range(rounds):
        ours.append(run_ours(parser, paths, crops=crops))
        theirs += [run_peer(peer, paths, crops=crops)] if peer else []
    cells, means = [], []
    for runs in filter(None, (ours, theirs)):
        whole, by_rows = Score(), defaultdict[int, Score](Score)
        for label, reads in zip(labels, runs[0][0], strict=True):
            whole.add_picture(label, reads)
            by_rows[label.rows].add_picture(label, reads)
        means.append(statistics.median(statistics.mean(times) for _, times in runs))
        cells += [
            " / ".join(by_rows[rows].cells()["exact"] for rows in sorted(by_rows)),
            f"{whole.confident_wrong} of {whole.confident}",
            f"{means[-1]:.2f}",
        ]
    return [*cells, f"1/{means[1] / means[0]:.1f}"] if peer else cells


def count_false(parser: Parser[Plate], data: Path, peer: str | None) -> None:
    """Print the reads in dev scenes that show no plate."""
    paths = sorted((data / "plates/scenes/dev").glob("neg_*"))
    faces = data / "faces/scenes/dev"
    labels = map(json.loads, (faces / "labels.jsonl").read_text().splitlines())
    paths += [faces / label["image"] for label in labels if not label["faces"]]
    counts = {"hdtd": run_ours(parser, paths, crops=False)[0]}
    counts |= {"the peer": run_peer(peer, paths, crops=False)[0]} if peer else {}
    reports = (f"{name} reports {sum(map(len, reads))}" for name, reads in counts.items())
    print(f"\nIn {len(paths)} scenes without a plate, {' and '.join(reports)}.")


def check_calibration(parser: Parser[Plate], folders: list[Path]) -> None:
    """Print how often reads of labelled plates are right, by their confidence."""
    outcomes = [
        (read.confidence, fold(read.text) == fold(truth.text))
        for folder in folders
        for label in read_labels(folder)
        for read in parser.parse(read_image(folder / label.file))
        for truth in label.plates or ()
        if truth.text and truth.box and overlap(read.box, truth.box) > 0.25
    ]
    bands = {
        f"{low:g} to {high:g}": band
        for low, high in itertools.pairwise((0.1, 0.5, 0.8, 0.9, 0.97, 1))
        if (band := [right for confidence, right in outcomes if low < confidence <= high])
    }
    shares = (f"{statistics.mean(band):.0%}" for band in bands.values())
    table(["Confidence", *bands], [["Reads", *map(len, bands.values())], ["Right", *shares]])


def report(data: Path, peer: str | None, model: str = "plates") -> None:
    """Print every table."""
    parser, plates = hdtcore.load(model), data / "plates"
    parser.warm_up()
    sets = {
        "Benchmark": ("benchmark", 3),
        "Development scenes": ("scenes/dev", 1),
        "Development crops, one row / two": ("crops/dev", 2),
    }
    own = ("Exact", "Wrong at confidence ≥ 0.9", "ms")
    peers = ("Peer: exact", "Wrong at ≥ 0.9", "ms", "CPU ratio") if peer else ()
    table(
        ["", *own, *peers],
        (
            [name, *compare(parser, plates / at, peer, rounds)]
            for name, (at, rounds) in sets.items()
        ),
    )
    count_false(parser, data, peer)
    check_calibration(parser, [plates / "benchmark", plates / "scenes/dev"])


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--peer")
    options.add_argument("--parser", default="plates")
    arguments = options.parse_args()
    report(arguments.data, arguments.peer, arguments.parser)

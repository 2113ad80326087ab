"""Accuracy, CPU time, false plates and calibration of the plate parser, beside a peer.

    python benchmarks/plates.py DATA --peer "uv run plates_fastanpr_ppocr.py"

DATA holds `plates/` and `faces/`. The peer's command is given image paths, and prints a JSON line
for each with `cpu_ms` and `plates`. Both sides are timed from a decoded BGR image to its texts.
"""

import argparse
import itertools
import json
import statistics
import time
from pathlib import Path

from timing import json_lines  # isort: skip
import hdtcore
from hdtcore import Parser, Plate, read_image
from hdtcore.geometry import overlap
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import read_labels
from hdtcore.plates.scoring import Score

Run = tuple[list[list[Plate]], list[float]]
"""Each image's reads, and its milliseconds."""


def run_ours(parser: Parser[Plate], paths: list[Path], *, crops: bool) -> Run:
    """Parse the images in this process."""
    reads, times = [], []
    for path in paths:
        image = read_image(path, colour=True)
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


def compare(parser: Parser[Plate], folder: Path, peer: str | None, rounds: int) -> None:
    """Print both sides' scores and times, taking turns so that they meet the same machine."""
    labels = read_labels(folder)
    paths, crops = [folder / label.file for label in labels], labels[0].text is not None
    runs: dict[str, list[Run]] = {}
    for _ in range(rounds):
        runs.setdefault("hdtd", []).append(run_ours(parser, paths, crops=crops))
        if peer:
            runs.setdefault("peer", []).append(run_peer(peer, paths, crops=crops))
    print(f"\n{folder}")
    means = {}
    for name, repeats in runs.items():
        score = Score()
        for label, reads in zip(labels, repeats[0][0], strict=True):
            score.add_picture(label, reads)
        means[name] = statistics.median(statistics.mean(times) for _, times in repeats)
        print(
            f"  {name}: {score.exact} of {score.plates} exact ({score.exact / score.plates:.1%}), "
            f"{score.confident_wrong} of {score.confident} wrong at 0.9 or more, "
            f"{means[name]:.2f} ms (slowest {max(repeats[-1][1]):.1f})"
        )
    if peer:
        print(f"  hdtd takes 1/{means['peer'] / means['hdtd']:.1f} of the peer's CPU time")


def count_false(parser: Parser[Plate], data: Path, peer: str | None) -> None:
    """Print the reads in dev scenes that show no plate."""
    paths = sorted((data / "plates/scenes/dev").glob("neg_*"))
    faces = data / "faces/scenes/dev"
    labels = map(json.loads, (faces / "labels.jsonl").read_text().splitlines())
    paths += [faces / label["image"] for label in labels if not label["faces"]]
    print(f"\nFalse plates in {len(paths)} scenes without any")
    print(
        "  hdtd:",
        [read.text for reads in run_ours(parser, paths, crops=False)[0] for read in reads],
    )
    if peer:
        print("  peer:", sum(map(len, run_peer(peer, paths, crops=False)[0])))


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
    print("\nConfidence: reads, mean confidence, share right")
    for low, high in itertools.pairwise((0, 0.5, 0.8, 0.9, 0.97, 1.001)):
        if band := [outcome for outcome in outcomes if low <= outcome[0] < high]:
            confidence, right = map(statistics.mean, zip(*band, strict=True))
            print(f"  {low:.2f} to {high:.2f}: {len(band)}, {confidence:.3f}, {right:.3f}")


def main() -> None:
    """Print every table."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--peer")
    options.add_argument("--parser", default="plates")
    arguments = options.parse_args()
    parser, plates = hdtcore.load(arguments.parser), arguments.data / "plates"
    parser.warm_up()
    compare(parser, plates / "benchmark", arguments.peer, rounds=3)
    compare(parser, plates / "scenes/dev", arguments.peer, rounds=1)
    compare(parser, plates / "crops/dev", arguments.peer, rounds=1)
    count_false(parser, arguments.data, arguments.peer)
    check_calibration(parser, [plates / "benchmark", plates / "scenes/dev"])


if __name__ == "__main__":
    main()

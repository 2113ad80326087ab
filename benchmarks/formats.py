"""Exact reads with no formats, the right country's and a wrong country's.

    python benchmarks/formats.py DATA

DATA holds `plates/`. Plates whose country is unknown, or not shipped, are left out. The OpenALPR
benchmark says only "eu", so its right formats are those of all Europe.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

from timing import milliseconds  # isort: skip
from hdtcore import Hints, Plate, read_image
from hdtcore.arrays import Image
from hdtcore.geometry import overlap
from hdtcore.labels import LABELS_FILE
from hdtcore.models.archive import read_archive
from hdtcore.plates.countries import COUNTRIES
from hdtcore.plates.formats import Format, formats_for
from hdtcore.plates.labels import Label
from hdtcore.plates.model import PlateModel
from hdtcore.plates.parser import PlateParser
from hdtcore.plates.scoring import Score

_EUROPE = sorted(set(COUNTRIES) - {"ar", "br", "ca", "in", "mx", "us"})
_WRONG = "gb"  # as long as most plates, so that many are a character or two from fitting


def by_source(folder: Path) -> dict[tuple[str, str], list[Label]]:
    """Group a folder's labels by their country and source."""
    groups = defaultdict(list)
    for line in map(json.loads, (folder / LABELS_FILE).read_text().splitlines()):
        label = Label.model_validate(line)
        country = line.get("country") or label.source.removeprefix("openalpr-")
        if country in COUNTRIES or country == "eu":
            groups[country, label.source.split("/")[0]].append(label)
    return dict(sorted(groups.items()))


def measure(
    parser: PlateParser, pictures: list[tuple[Label, Image]], formats: tuple[Format, ...]
) -> str:
    """Return the cells of one row."""
    reads: list[list[Plate]] = []

    def read_all() -> None:
        reads[:] = [
            parser.parse_crop(image, formats=formats)
            if label.text
            else parser.parse(image, Hints(formats=formats))
            for label, image in pictures
        ]

    time, score, apart = milliseconds(read_all), Score(), 0
    for (label, _), plates in zip(pictures, reads, strict=True):
        score.add_picture(label, plates)
        apart += any(plate.text == label.text for plate in plates)
        for truth in label.plates or ():
            there = (p.text for p in plates if truth.box and overlap(p.box, truth.box) > 0.25)
            apart += next(there, "") == truth.text
    return (
        f"{score.exact / score.plates:.1%} | {apart / score.plates:.1%} | "
        f"{score.confident_wrong} of {score.confident} | {time / score.plates:.2f}"
    )


def main() -> None:
    """Print the table."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    plates = options.parse_args().data / "plates"
    parser = PlateParser(PlateModel.from_archive(read_archive("plates")))
    parser.warm_up()
    print("| Source | Plates | Formats | Exact | O and 0 apart | Wrong at ≥ 0.9 | ms a plate |")
    print("| --- " * 7 + "|")
    for folder in ("crops/dev", "benchmark"):
        for (country, source), labels in by_source(plates / folder).items():
            pictures = [(label, read_image(plates / folder / label.file)) for label in labels]
            right = _EUROPE if country == "eu" else [country]
            wrong = "br" if country == "eu" else _WRONG
            heading = f"{folder}, {source} | {len(labels)}"
            for name, countries in {
                "none": [],
                country: right,
                f"{wrong} (wrong)": [wrong],
            }.items():
                print(
                    f"| {heading} | {name} | {measure(parser, pictures, formats_for(countries))} |"
                )
                heading = "|"


if __name__ == "__main__":
    main()

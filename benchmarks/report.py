"""The main tables of docs/performance.md, with hdtd and the peers in one run of about 10 minutes.

    python benchmarks/report.py DATA --peers FOLDER [--only SECTION ...]

FOLDER holds the peers' scripts, which uv runs. Leave the machine otherwise idle.
"""

import argparse
import shlex
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import HDTD, milliseconds, table  # isort: skip
import cameras
import faces
import interfaces
import plates
import startup
import structure


def time_training(data: Path) -> None:
    """Print how long each `hdtd train` takes. That of plates and faces is a short fine-tuning."""
    horses = data / "objects/horses/train"
    images, masks = horses / "images", horses / "masks"
    cases: dict[str, tuple[object, ...]] = {
        "An object, from one picture": (
            "object",
            "--images",
            min(images.iterdir()),
            "--masks",
            masks,
        ),
        "An object, from 50": ("object", "--images", images, "--masks", masks),
        **{
            f"{name.title()}, `--from {name} --effort 0.01`": (
                *(name, "--data", data / name, "--from", name, "--effort", 0.01),
            )
            for name in ("plates", "faces")
        },
    }

    def row(name: str) -> list[str]:
        with tempfile.TemporaryDirectory() as folder:
            command = [*HDTD, "train", *map(str, cases[name]), "--out", f"{folder}/model.hdt"]
            began = time.monotonic()
            cost = milliseconds(partial(subprocess.run, command, check=True, capture_output=True))
        return [name, f"{time.monotonic() - began:.0f}", f"{cost / 1000:.0f}"]

    table(["Training", "Seconds", "CPU seconds"], map(row, cases))


def sections(data: Path, peers: Path | None) -> dict[str, Callable[[], None]]:
    """Return what prints each section."""

    def peer(script: str) -> str | None:
        return shlex.join(["uv", "run", "--quiet", str(peers / script)]) if peers else None

    return {
        "plates": partial(plates.report, data, peer("plates_fastanpr_ppocr.py")),
        "structure": partial(structure.report, data),
        "faces": partial(faces.report, data, peer("faces_mediapipe.py")),
        "cameras": partial(cameras.report, data),
        "interfaces": partial(interfaces.report, data),
        "start-up": lambda: table(startup.HEADINGS, startup.startup_rows(cold=True)),
        "training": partial(time_training, data),
    }


def main() -> None:
    """Print the sections that the command line asks for."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("--peers", type=Path)
    options.add_argument("--only", nargs="+", choices=sections(Path(), None))
    arguments = options.parse_args()
    for name, report in sections(arguments.data.resolve(), arguments.peers).items():
        if name in (arguments.only or [name]):
            print(f"\n## {name.capitalize()}")
            report()


if __name__ == "__main__":
    main()

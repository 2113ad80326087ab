"""`hdtd train`: checks the request, and guards the checkpoints."""

import contextlib
import hashlib
import importlib.util
import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hdtcore.faces import labels as face_labels
from hdtcore.labels import LABELS_FILE
from hdtcore.models.archive import model_path, read_archive
from hdtcore.plates import labels as plate_labels
from hdtcore.plates.rendering.typefaces import FONT_FILES, find_fonts
from hdtd.commands.common import as_usage
from hdtd.commands.progress import Bars
from hdtd.errors import UsageError

if TYPE_CHECKING:
    from hdtcore.learning.stages import Training

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Request:
    """The options that the `train` commands share."""

    data: Path
    out: Path
    work: Path | None
    start: str | None
    effort: float
    seed: int


def train_plate_model(request: Request, fonts: Path) -> None:
    """Train, or carry on training, and print the model's path."""
    font_files = find_fonts(fonts)
    folders = [request.data / kind / "train" for kind in ("crops", "scenes")]

    def inputs() -> dict[str, object]:
        for folder in folders:
            plate_labels.read_labels(folder)
        labels = [digest([folder / LABELS_FILE]) for folder in folders]
        return {"labels": labels, "fonts": [path.name for path in font_files]}

    with training_run("plates", request, inputs) as training:
        if len(font_files) < len(FONT_FILES):
            log.warning(
                "only %d of the renderer's %d fonts are under %s; docs/training.md lists them",
                *(len(font_files), len(FONT_FILES), fonts),
            )
        from hdtcore.plates.training.recipe import train_plates

        train_plates(training, request.data, request.out, font_files)


def train_face_model(request: Request) -> None:
    """Do the same for faces."""
    folders = [request.data / kind / "train" for kind in ("landmarks", "scenes")]

    def inputs() -> dict[str, object]:
        for folder in folders:
            face_labels.read_labels(folder)
        return {"labels": [digest(face_labels.label_files(folder)) for folder in folders]}

    with training_run("faces", request, inputs) as training:
        from hdtcore.faces.training.recipe import train_faces

        train_faces(training, request.data, request.out)


@contextlib.contextmanager
def training_run(
    kind: str, request: Request, inputs: Callable[[], dict[str, object]]
) -> Iterator["Training"]:
    """Check a request, given what checks and identifies its data, and show its progress."""
    if not can_train():
        raise UsageError("training needs the train extra: in the checkout, pip install '.[train]'")
    out, start = request.out, request.start
    if out.is_dir():
        raise UsageError(f"{out}: a folder; --out names the model's file")
    work = request.work or out.with_name(f"{out.name}.work")
    with as_usage():
        archive = None if start is None else read_archive(start)
        if archive is not None and archive.kind != kind:
            raise UsageError(f"--from: expected a model of {kind}, got one of {archive.kind}")
        settings = inputs() | {
            "starting model": start and digest([model_path(start)]),
            "effort": request.effort,
            "seed": request.seed,
        }
        _claim(work, settings, out)
        from hdtcore.learning.stages import Training

        log.info("checkpoints are in %s; the same command resumes from them", work)
        with Bars() as bars:
            yield Training(
                work=work,
                progress=bars.show,
                start=archive,
                effort=request.effort,
                seed=request.seed,
            )
    print(out)


def can_train() -> bool:
    """Say whether the train extra is installed."""
    return all(map(importlib.util.find_spec, ("torch", "onnx")))


def refuse_to_replace(out: Path) -> None:
    """Make sure that a new model can be written, and would take the place of nothing."""
    if out.exists():
        raise UsageError(f"{out} exists; delete it, or give another --out")
    out.parent.mkdir(parents=True, exist_ok=True)


def digest(paths: list[Path]) -> str:
    """Return a fingerprint of some files."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _claim(work: Path, settings: dict[str, object], out: Path) -> None:
    """Refuse to mix two runs' checkpoints, or to replace a model."""
    record = work / "settings.json"
    if any(work.glob("*.pt")) and record.exists():
        earlier = json.loads(record.read_text())
        if changed := [key for key, value in settings.items() if earlier.get(key) != value]:
            raise UsageError(
                f"{work} holds a run with other {' and '.join(changed)}; "
                "delete it, or give another --work"
            )
    refuse_to_replace(out)  # a run that is being resumed has not written it yet
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(settings))

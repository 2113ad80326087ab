"""`hdtd train`: checks the request, guards the checkpoints, and shows progress."""

import hashlib
import importlib.util
import json
import logging
import math
import time
from pathlib import Path

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from hdtcore import HdtError
from hdtcore.models.archive import model_path, read_archive
from hdtcore.plates.labels import LABELS_FILE, read_labels
from hdtcore.plates.rendering.typefaces import FONT_FILES, find_fonts
from hdtd.errors import UsageError

log = logging.getLogger(__name__)

_LOG_SECONDS = 30


def train_plate_model(
    data: Path,
    out: Path,
    *,
    work: Path | None,
    start: str | None,
    effort: float,
    fonts: Path,
    seed: int,
) -> None:
    """Train, or carry on training, and print the model's path."""
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise UsageError("training needs the train extra: in the checkout, pip install '.[train]'")
    if out.is_dir():
        raise UsageError(f"{out}: a folder; --out names the model's file")
    work = work or out.with_name(f"{out.name}.work")
    font_files = find_fonts(fonts)
    try:
        folders = [data / kind / "train" for kind in ("crops", "scenes")]
        for folder in folders:
            read_labels(folder)
        archive = None if start is None else read_archive(start)
        settings: dict[str, object] = {
            "labels": [_digest(folder / LABELS_FILE) for folder in folders],
            "starting model": start and _digest(model_path(start)),
            "fonts": [path.name for path in font_files],
            "effort": effort,
            "seed": seed,
        }
        _claim(work, settings, out)
        if len(font_files) < len(FONT_FILES):
            log.warning(
                "only %d of the renderer's %d fonts are under %s; docs/training.md lists them",
                *(len(font_files), len(FONT_FILES), fonts),
            )
        from hdtcore.plates.training.recipe import Recipe, train_plates

        log.info("checkpoints are in %s; the same command resumes from them", work)
        recipe = Recipe(
            data=data, work=work, fonts=font_files, start=archive, effort=effort, seed=seed
        )
        with _Bars() as bars:
            train_plates(recipe, out, bars.show)
    except HdtError as error:
        raise UsageError(str(error)) from error
    print(out)


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _claim(work: Path, settings: dict[str, object], out: Path) -> None:
    """Refuse to mix two runs' checkpoints, or to replace a model that another run wrote."""
    record = work / "settings.json"
    if any(work.glob("*.pt")) and record.exists():
        earlier = json.loads(record.read_text())
        if changed := [key for key, value in settings.items() if earlier.get(key) != value]:
            raise UsageError(
                f"{work} holds a run with other {' and '.join(changed)}; "
                "delete it, or give another --work"
            )
    elif out.exists():
        raise UsageError(f"{out} exists; delete it, or give another --out")
    out.parent.mkdir(parents=True, exist_ok=True)
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(settings))


class _Bars(Progress):
    """A bar for each stage on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            TextColumn("{task.fields[loss]}"),
            console=console,
            disable=not console.is_terminal,
        )
        self._stages: dict[str, TaskID] = {}
        self._logged_at = 0.0

    def show(self, stage: str, done: int, steps: int, loss: float) -> None:
        note = "" if math.isnan(loss) or not done else f"loss {loss:.3f}"
        new = stage not in self._stages
        if new:
            self._stages[stage] = self.add_task(stage, total=steps, completed=done, loss=note)
        self.update(self._stages[stage], completed=done, loss=note)
        due = new or (note and (done == steps or time.monotonic() - self._logged_at > _LOG_SECONDS))
        if self.disable and due:
            self._logged_at = time.monotonic()
            log.info(
                "%s",
                stage if math.isnan(loss) else f"{stage}: step {done} of {steps} {note}".strip(),
            )

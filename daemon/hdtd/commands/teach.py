"""`hdtd train object` and `hdtd train regions`: models from a user's own masks."""

import contextlib
import functools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from hdtcore import read_image
from hdtcore.learning.progress import Progress
from hdtcore.masks import UNLABELLED, files_by_stem, pair_files, read_label_image
from hdtcore.objects import plenty
from hdtcore.objects.labels import read_folder, read_labels
from hdtcore.objects.training.recipe import Lesson, teach
from hdtcore.regions.training import discover_regions, read_class_names, train_regions
from hdtd.commands.common import as_usage
from hdtd.commands.progress import Bars
from hdtd.commands.train import Request, can_train, digest, refuse_to_replace, training_run
from hdtd.errors import UsageError

log = logging.getLogger(__name__)

Dictionary = Literal["classic", "learned"]


@dataclass(frozen=True, slots=True, kw_only=True)
class ObjectOptions:
    """The options of `hdtd train object` that the other `train` commands lack."""

    masks: Path | None
    points: Path | None
    validation: Path | None
    dictionary: Dictionary | None
    label: str | None
    leaves: int


def teach_object(request: Request, options: ObjectOptions) -> None:
    """Teach an object from the pictures that the request names, and print the model's path."""
    if options.masks is None and options.points is None:
        raise UsageError("give --masks, --points or both")
    name = options.label or request.out.stem
    with as_usage():
        labels = read_labels(request.data, options.masks, options.points)
        held_out = read_folder(options.validation, options.points) if options.validation else []
        if any(label.mask is None and label.points is None for label in held_out):
            raise UsageError(f"{options.validation}: expected images/ and masks/ in it")
        examples = [label.example(name) for label in labels]
        validation = [label.example(name) for label in held_out]
    dictionary = _dictionary(options.dictionary, len(examples))
    if validation and len(examples) < plenty.TO_FIT:
        log.warning("--val is not used with fewer than %d examples", plenty.TO_FIT)
    pointed = sum(example.points is not None for example in examples)
    log.info("examples: %d, %d with points; dictionary: %s", len(examples), pointed, dictionary)
    lesson = functools.partial(Lesson, label=name, leaves=options.leaves, seed=request.seed)
    if dictionary == "classic":
        with _quick_run(request.out) as progress:
            teach(examples, validation, lesson(progress=progress)).save(request.out)
        return

    def inputs() -> dict[str, object]:
        files = [path for label in labels for path in (label.image, label.mask, options.points)]
        fingerprint = digest(list(dict.fromkeys(filter(None, files))))
        return {"examples": fingerprint, "leaves": options.leaves, "validation": bool(validation)}

    with training_run("objects", request, inputs) as training:
        from hdtcore.objects.training.bank import train_bank

        bank = functools.partial(train_bank, training)
        teach(examples, validation, lesson(bank=bank, progress=training.progress)).save(request.out)


def teach_regions(
    images: Path,
    masks: Path | None,
    out: Path,
    *,
    classes: int | None,
    names: Path | None,
    seed: int,
) -> None:
    """Learn a field from label images, or discover so many classes, and print the model's path."""
    if (masks is None) == (classes is None):
        raise UsageError("give either --masks, or --classes to learn without them")
    with _quick_run(out) as progress:
        if masks is None:
            if names is not None:
                raise UsageError(
                    "--names is for --masks: discovered classes come in no known order"
                )
            pictures = list(files_by_stem(images).values())
            model = discover_regions(pictures, classes or 0, seed=seed, progress=progress)
        else:
            beside = (folder / "classes.txt" for folder in [masks, *masks.resolve().parents][:3])
            names = names or next(filter(Path.is_file, beside), None)
            log.info("the classes' names: %s", names or "none given, so their indices")
            pairs = pair_files(images, masks)
            called = read_class_names(names) if names else _indices(pairs)
            model = train_regions(pairs, called, seed=seed, progress=progress)
        model.save(out)


def _dictionary(wanted: Dictionary | None, examples: int) -> Dictionary:
    """Return the one that was asked for, or else the better one for so many examples."""
    if wanted == "learned" and examples < plenty.TO_FIT:
        raise UsageError(
            f"the learned dictionary needs {plenty.TO_FIT} examples or more, got {examples}"
        )
    return wanted or (
        "learned" if examples >= plenty.TO_PREFER_A_BANK and can_train() else "classic"
    )


def _indices(pairs: list[tuple[Path, Path]]) -> list[str]:
    """Return names for classes that have none: their indices, up to the highest in use."""
    labels = (read_label_image(mask, read_image(image).shape) for image, mask in pairs)
    highest = max(int(own.max(where=own != UNLABELLED, initial=1)) for own in labels)
    return [str(index) for index in range(highest + 1)]


@contextlib.contextmanager
def _quick_run(out: Path) -> Iterator[Progress]:
    """Show the progress of training that is too short to need checkpoints."""
    refuse_to_replace(out)
    with as_usage(), Bars() as bars:
        yield bars.show
    print(out)

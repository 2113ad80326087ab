"""The training pictures in memory, with a fold held out for what is fitted after the filters."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hdtcore.arrays import Floats, Image
from hdtcore.errors import DataError
from hdtcore.geometry import Box, bounding_box, image_corners
from hdtcore.images import read_image
from hdtcore.learning.chance import is_held_out
from hdtcore.plates.labels import read_labels
from hdtcore.plates.rendering.typefaces import Typeface, make_typefaces

_HELD_OUT_PLATES = 0.07
_HELD_OUT_NEGATIVES = 0.15


@dataclass(slots=True)
class RealPlate:
    """A plate in a photograph. `corners` is None until it is labelled or has been inferred."""

    image: Image
    box: Box
    text: str | None
    rows: int | None
    corners: Floats | None = None


@dataclass(frozen=True, slots=True)
class Scene:
    """A photograph and its labelled plates."""

    image: Image
    plates: list[RealPlate]


@dataclass(slots=True)
class Fold:
    """Crops, scenes with plates, and pictures with none."""

    crops: list[RealPlate] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
    negatives: list[Image] = field(default_factory=list)

    @property
    def scene_plates(self) -> list[RealPlate]:
        """The plates of all scenes."""
        return [plate for scene in self.scenes for plate in scene.plates]


@dataclass(frozen=True, slots=True)
class Corpus:
    """Everything that training draws on."""

    train: Fold
    held_out: Fold
    typefaces: list[Typeface]


def read_crops(folder: Path) -> list[RealPlate]:
    """Read a labelled folder of crops."""
    crops = []
    for label in read_labels(folder):
        if label.text is None:
            raise DataError(f'{folder / label.file}: expected the label of a crop, with a "text"')
        image = read_image(folder / label.file)
        crops.append(
            RealPlate(image, bounding_box(image_corners(image.shape)), label.text, label.rows)
        )
    return crops


def read_scenes(folder: Path, crops: Sequence[RealPlate] = ()) -> list[tuple[str, Scene]]:
    """Read a labelled folder of scenes, by file name. Crops of the same plates give their rows."""
    rows_of = {crop.text: crop.rows for crop in crops}
    scenes = []
    for label in read_labels(folder):
        if label.plates is None:
            raise DataError(f'{folder / label.file}: expected the label of a scene, with "plates"')
        image = read_image(folder / label.file)
        plates = [
            RealPlate(
                image,
                plate.box,
                plate.text,
                rows_of.get(plate.text, 1 if plate.box[2] > 2.6 * plate.box[3] else None),
                None if plate.corners is None else np.array(plate.corners, np.float32),
            )
            for plate in label.plates
            if plate.box is not None
        ]
        scenes.append((label.file, Scene(image, plates)))
    return scenes


def load_corpus(data: Path, fonts: Sequence[Path], seed: int) -> Corpus:
    """Read `crops/train` and `scenes/train` under `data`, and nothing else."""
    train, held_out = Fold(), Fold()

    def fold_of(key: str, share: float) -> Fold:
        return held_out if is_held_out(key, share) else train

    # Plates are split by text, since many crops are cut from the scenes.
    crops = read_crops(data / "crops" / "train")
    for crop in crops:
        fold_of(crop.text or "", _HELD_OUT_PLATES).crops.append(crop)
    for name, scene in read_scenes(data / "scenes" / "train", crops):
        if scene.plates:
            fold_of(scene.plates[0].text or name, _HELD_OUT_PLATES).scenes.append(scene)
        else:
            fold_of(name, _HELD_OUT_NEGATIVES).negatives.append(scene.image)

    for fold in (train, held_out):
        if not (fold.crops and fold.scenes and fold.negatives):
            raise DataError(
                f"{data}: too little data to hold some out; give at least 100 different plates as "
                "crops, 100 scenes with plates and 50 without"
            )
    return Corpus(train, held_out, make_typefaces(np.random.default_rng(seed), fonts))

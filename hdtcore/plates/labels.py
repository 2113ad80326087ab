"""Labelled plate data: a folder of pictures or clips with a `labels.jsonl`."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, model_validator

from hdtcore.geometry import Corners
from hdtcore.labels import LABELS_FILE, LabelledBox, read_lines
from hdtcore.plates.alphabet import MAX_CHARACTERS


def _plain_text(text: str) -> str:
    plain = re.sub(r"[\s.·_-]", "", text).upper()
    if not re.fullmatch(f"[A-Z0-9]{{1,{MAX_CHARACTERS}}}", plain):
        raise ValueError(f"expected 1 to {MAX_CHARACTERS} of A-Z and 0-9, got {text!r}")
    return plain


Text = Annotated[str, AfterValidator(_plain_text)]


class PlateLabel(BaseModel, frozen=True, allow_inf_nan=False):
    """One plate in a scene or a clip. A null text means that nobody transcribed it."""

    text: Text | None = None
    box: LabelledBox | None = None
    corners: Corners | None = None


class Label(BaseModel, frozen=True):
    """One line of the file: a crop with its `text`, or a scene or a clip with its `plates`."""

    image: str | None = None
    video: str | None = None
    source: str = ""
    text: Text | None = None
    rows: Literal[1, 2] = 1
    plates: tuple[PlateLabel, ...] | None = None

    @model_validator(mode="after")
    def _complete(self) -> "Label":
        if (self.image is None) == (self.video is None):
            raise ValueError('expected either "image" or "video"')
        if (self.text is None) == (self.plates is None):
            raise ValueError('expected either "text" (a crop) or "plates" (a scene or a clip)')
        if self.image is not None and any(plate.box is None for plate in self.plates or ()):
            raise ValueError('expected a "box" for each plate of a scene')
        return self

    @property
    def file(self) -> str:
        """The picture's or clip's path, relative to the folder."""
        return self.image or self.video or ""


def read_labels(folder: Path) -> list[Label]:
    """Read a folder's labels, or raise DataError."""
    return read_lines(folder / LABELS_FILE, Label)

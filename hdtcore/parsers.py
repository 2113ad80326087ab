"""What every parser offers, and how one is loaded."""

from dataclasses import dataclass
from os import PathLike
from typing import Protocol

from hdtcore.arrays import Image
from hdtcore.errors import ModelError
from hdtcore.geometry import Box, Corners
from hdtcore.models.archive import read_archive
from hdtcore.results import Plate


@dataclass(frozen=True, slots=True)
class Hints:
    """Where to look in a frame. The default is everywhere.

    Attributes:
        regions: The boxes to search for new objects, or None for the whole frame.
        expected: Where tracked objects should be. These are parsed whatever the regions.
    """

    regions: tuple[Box, ...] | None = None
    expected: tuple[Corners, ...] = ()


class Parser(Protocol):
    """Finds and reads one kind of thing. It keeps no state between calls."""

    kind: str
    """The field of a `frame` message that holds its results."""

    def parse(self, image: Image, hints: Hints | None = None) -> list[Plate]:
        """Return what a uint8 BGR or grey image shows, best first."""

    def parse_crop(self, image: Image) -> list[Plate]:
        """Return what an image shows when it is known to be of one object and little else."""

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""


def load(name: str | PathLike[str]) -> Parser:
    """Return the parser for "plates", or for the path of a trained model.

    Raises:
        ModelError: There is no such model, or its file is damaged.
    """
    archive = read_archive(name)
    # Imported late, so that processes which only capture or track stay small.
    from hdtcore.plates.model import PlateModel
    from hdtcore.plates.parser import PlateParser

    model = PlateModel.from_archive(archive)
    try:
        return PlateParser(model)
    except ModelError as error:
        raise ModelError(f"{archive.path}: {error}") from error

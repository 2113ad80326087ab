"""What every parser offers, and how one is loaded."""

from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, Protocol, overload

from hdtcore.arrays import Image
from hdtcore.errors import HdtError, ModelError
from hdtcore.geometry import Box, Corners
from hdtcore.models.archive import SHIPPED, Archive, read_archive
from hdtcore.plates.formats import Format
from hdtcore.results import Face, Plate, Result

COLOUR_KINDS = frozenset({"objects", "regions"})
"""The kinds of parser that use colour. The others see only grey."""


@dataclass(frozen=True, slots=True)
class Hints:
    """Where to look in a frame, and for what. The default is everywhere, for anything.

    Attributes:
        regions: The boxes to search for new objects, or None for the whole frame.
        expected: Where tracked objects should be. These are parsed whatever the regions.
        formats: The usual formats of plates, which settle doubtful reads. See `formats_for`.
    """

    regions: tuple[Box, ...] | None = None
    expected: tuple[Corners, ...] = ()
    formats: tuple[Format, ...] = ()


class Parser(Protocol[Result]):
    """Finds and reads one kind of thing. It keeps no state between calls."""

    kind: str
    """The field of a `frame` message that holds its results."""

    def parse(self, image: Image, hints: Hints | None = None) -> list[Result]:
        """Return what a uint8 BGR or grey image shows, best first."""

    def parse_crop(self, image: Image) -> list[Result]:
        """Return what an image shows when it is known to be of one object and little else."""

    def warm_up(self) -> None:
        """Compile or load the kernels now, so that the first frame is as quick as the rest."""


@overload
def load(name: Literal["plates"]) -> Parser[Plate]: ...
@overload
def load(name: Literal["faces"]) -> Parser[Face]: ...
@overload
def load(name: str | PathLike[str]) -> Parser[Any]: ...
def load(name: str | PathLike[str]) -> Parser[Any]:
    """Return the parser for "plates", "faces", or the path of a trained model.

    Raises:
        ModelError: There is no such model, or its file is damaged.
    """
    archive = read_archive(name)
    try:
        parser = _parser_of(archive)
        if name not in SHIPPED:  # only a trial shows whether its graphs and arrays fit together
            parser.warm_up()
    except ImportError:
        raise
    except Exception as error:
        cause = str(error).removeprefix(f"{archive.path}: ")
        lead = "" if isinstance(error, HdtError) else "the model's parts do not fit together: "
        raise ModelError(f"{archive.path}: {lead}{' '.join(cause.split())}") from error
    return parser


def _parser_of(archive: Archive) -> Parser[Any]:
    # Imported late, so that processes which only capture or track stay small.
    if archive.kind == "faces":
        from hdtcore.faces.model import FaceModel
        from hdtcore.faces.parser import FaceParser

        return FaceParser(FaceModel.from_archive(archive))
    if archive.kind == "objects":
        from hdtcore.objects.model import ObjectModel
        from hdtcore.objects.parser import ObjectParser

        return ObjectParser(ObjectModel.from_archive(archive))
    if archive.kind == "regions":
        from hdtcore.regions.model import RegionModel
        from hdtcore.regions.parser import RegionParser

        return RegionParser(RegionModel.from_archive(archive))
    from hdtcore.plates.model import PlateModel
    from hdtcore.plates.parser import PlateParser

    return PlateParser(PlateModel.from_archive(archive))

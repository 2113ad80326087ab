"""Everything that is learned about plates, and its place in a model file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hdtcore.arrays import Floats
from hdtcore.models.archive import Archive, write_archive
from hdtcore.plates.cues import Cues
from hdtcore.plates.looks import OUTPUTS
from hdtcore.plates.outline import PLATE_HDT

_GRAPHS = ("root", "parts", "reader")
_ARRAYS = {
    "hdt_weights": PLATE_HDT.default_weights.shape,
    "templates": (OUTPUTS, -1),
    "presence": (len(Cues._fields),),
    "correctness": (len(Cues._fields),),
}


@dataclass(frozen=True, slots=True)
class PlateModel:
    """A plate model.

    Attributes:
        root: The ONNX filter bank that runs over the whole frame.
        parts: The one that gives the HDT's potentials in a window.
        reader: The one that gives features for each column of a strip.
        hdt_weights: The weights of PLATE_HDT.
        templates: For each template column, and then for the other outputs that `looks` lists, its
            weights on those features and its bias.
        presence: Logistic weights on the cues, for the chance that a find is a plate.
        correctness: The same, for the chance that a plate's text is right.
    """

    root: bytes
    parts: bytes
    reader: bytes
    hdt_weights: Floats
    templates: Floats
    presence: Floats
    correctness: Floats

    @classmethod
    def from_archive(cls, archive: Archive) -> "PlateModel":
        """Check and unpack a model file."""
        root, parts, reader = (archive.member(f"{name}.onnx") for name in _GRAPHS)
        arrays = (archive.array(name, shape, (-1e4, 1e4)) for name, shape in _ARRAYS.items())
        return cls(root, parts, reader, *arrays)

    def save(self, path: Path, *, extras: Mapping[str, Floats]) -> None:
        """Write the model file, with any arrays that only training reads."""
        graphs = {name: getattr(self, name) for name in _GRAPHS}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        write_archive(path, "plates", graphs, {**arrays, **extras})

"""Everything that is learned about faces, and its place in a model file."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.faces.finder import LAYOUTS_SHAPE, face_hierarchy
from hdtcore.faces.habits import HABITS_SHAPE
from hdtcore.faces.markup import LANDMARKS, VIEWS
from hdtcore.faces.trees import Trees
from hdtcore.models.archive import Archive, write_archive

_GRAPHS = ("root", "parts", "landmarks")
_ARRAYS = ("layouts", "hdt_weights", "tree_weights", "habits", "presence")
_TREES = {"parents": (), "means": (2,), "precisions": (2,)}


class Cues(NamedTuple):
    """The inputs of the logistic model that says whether a find is a face."""

    constant: float
    root: float
    parse_score: float
    presence: float


@dataclass(frozen=True, slots=True)
class FaceModel:
    """A face model.

    Attributes:
        root: The ONNX filter bank that runs over the whole frame.
        parts: The one that gives the HDT's potentials in a window.
        landmarks: The one that gives the trees' potentials in a crop.
        layouts: The places of the HDT's leaves in each view.
        hdt_weights: The HDT's weights.
        trees: Each view's tree of landmarks.
        tree_weights: Their weights.
        habits: How far people put each landmark from where the filters do. See `habits`.
        presence: Logistic weights on the cues.
    """

    root: bytes
    parts: bytes
    landmarks: bytes
    layouts: Floats
    hdt_weights: Floats
    trees: Trees
    tree_weights: Floats
    habits: Floats
    presence: Floats

    @classmethod
    def from_archive(cls, archive: Archive) -> "FaceModel":
        """Check and unpack a model file."""
        root, parts, landmarks = (archive.member(f"{name}.onnx") for name in _GRAPHS)
        layouts = archive.array("layouts", LAYOUTS_SHAPE)
        parents, means, precisions = (
            archive.array(f"tree_{name}", (len(VIEWS), LANDMARKS, *shape))
            for name, shape in _TREES.items()
        )
        trees = Trees(parents.astype(np.int64), means, np.abs(precisions))
        return cls(
            root,
            parts,
            landmarks,
            layouts,
            archive.array("hdt_weights", face_hierarchy(layouts).default_weights.shape),
            trees,
            archive.array("tree_weights", trees.default_weights.shape),
            archive.array("habits", HABITS_SHAPE),
            archive.array("presence", (len(Cues._fields),)),
        )

    def save(self, path: Path, *, extras: Mapping[str, Floats]) -> None:
        """Write the model file, with any arrays that only training reads."""
        graphs = {name: getattr(self, name) for name in _GRAPHS}
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {f"tree_{name}": getattr(self.trees, name) for name in _TREES}
        write_archive(path, "faces", graphs, {**arrays, **extras})

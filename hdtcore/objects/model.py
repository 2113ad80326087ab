"""Everything that is learned about one object, and its place in a model file."""

from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ModelError
from hdtcore.features.orientations import CELL, CHANNELS
from hdtcore.geometry import as_complex
from hdtcore.hdt import Pruning
from hdtcore.models.archive import Archive, write_archive
from hdtcore.objects.dictionaries import TERMS, ClassicDictionary, Dictionary, LearnedDictionary
from hdtcore.objects.scan import MARGIN, TILTS
from hdtcore.objects.structure import Structure
from hdtcore.objects.windows import Shape

_BANK = "bank.onnx"
_SYMMETRY = 0.9  # cells


class Cues(NamedTuple):
    """The inputs of the logistic model that says whether a find is the object.

    Attributes:
        constant: 1.
        root: The root template's score.
        size: The log of its size over the examples', up to a little above 0.
        contrast: How unlike its ground the colours are under the template's usual figure.
        parse: Minus the parse's energy, for each leaf.
        outline: The contrast again, under the parse's own outline.
        agreement: The overlap of that outline and the figure that the dictionary sees.
        verdict: The dictionary's own.
    """

    constant: float
    root: float
    size: float
    contrast: float
    parse: float
    outline: float
    agreement: float
    verdict: float


@dataclass(frozen=True)
class ObjectModel:
    """An object model. Positions are in the cells of a window.

    Attributes:
        label: What its user calls the object.
        bank: The learned dictionary's ONNX graph, or None for the classic one.
        sizes: The examples' least and middle zoom, and their pictures' middle diagonal.
        templates: The root's.
        blank: The mean orientation cell of clutter.
        priors: For each template, each cell's chance of being on the object.
        parents: The grouping of parts.
        shapes: The leaves of the examples, and then of deformations of them.
        masks: Those of the examples, with two pixels a cell. The first is the reference.
        ratios: The classic dictionary's log-ratios.
        term_weights: Their weights.
        hdt_weights: The hierarchy's.
        thresholds: For each part, the energy above which it is pruned.
        presence: Logistic weights on the cues.
        picture: The reference example in its window, as BGR. Only reports use it.
        history: For each epoch, the mean leaf error in pixels of the averaged and the plain
            weights on the training examples, and then on the validation ones.
    """

    label: str
    bank: bytes | None
    sizes: Floats
    templates: Floats
    blank: Floats
    priors: Floats
    parents: Integers
    shapes: Floats
    masks: Floats
    ratios: Floats
    term_weights: Floats
    hdt_weights: Floats
    thresholds: Floats
    presence: Floats
    picture: Floats
    history: Floats

    @property
    def shape(self) -> Shape:
        """A window's rows and columns of cells."""
        return self.priors.shape[1], self.priors.shape[2]

    @property
    def least_confidences(self) -> tuple[float, float]:
        """What a frame's best find needs to be reported, and what any other does.

        A model of a few examples is seldom sure of one from another camera, but ranks it first. So
        its best find needs only half of the least that a right one had in training pictures.
        """
        if not len(self.history):  # it had too few examples to fit weights
            return 0.04, 0.3
        return (0.5, 0.5) if self.bank is None else (0.6, 0.6)

    @property
    def symmetrical(self) -> bool:
        """Whether the leaves pair off in a mirror, as a face's do. Mirrored, they would swap."""
        leaves = as_complex(self.shapes[: len(self.masks)].mean(0))
        leaves -= leaves.mean()
        # The examples may all lean a little, and so may the mirror.
        images = leaves.conj() * np.exp(1j * np.linspace(-0.3, 0.3, 25))[:, None]
        return bool(np.abs(leaves[:, None, None] + images).min(2).mean(0).min() < _SYMMETRY)

    @cached_property
    def structure(self) -> Structure:
        """The hierarchy."""
        return Structure(self.parents, self.shapes, len(self.masks))

    @cached_property
    def dictionary(self) -> Dictionary:
        """What gives the hierarchy its maps."""
        if self.bank is None:
            return ClassicDictionary(self.ratios, self.term_weights)
        return LearnedDictionary(self.bank)

    @cached_property
    def pruning(self) -> Pruning:
        """The search's approximations."""
        thresholds = dict(zip(self.structure.names, self.thresholds.tolist(), strict=True))
        return Pruning(thresholds=thresholds, window=(1.9, 0.5, 0.2), cap=6, reach=0.9, branching=2)

    @classmethod
    def from_archive(cls, archive: Archive) -> "ObjectModel":
        """Check and unpack a model file."""
        templates = archive.array("templates", (len(TILTS), -1, -1, CHANNELS))
        rows, columns = (side * CELL + 2 * MARGIN for side in templates.shape[1:3])
        parts = len(archive.array("parents", (-1,)))
        shapes = {
            "sizes": (3,),
            "blank": (CHANNELS,),
            "priors": (len(TILTS), rows, columns),
            "shapes": (-1, -1, 2),
            "masks": (-1, 2 * rows, 2 * columns),
            "ratios": (parts, len(TERMS), 3),
            "term_weights": (parts, len(TERMS)),
            "hdt_weights": (-1,),
            "thresholds": (parts,),
            "presence": (len(Cues._fields),),
            "picture": (-1, -1, 3),
            "history": (-1, 4),
        }
        for name, most in (("priors", 1), ("masks", 255)):
            archive.array(name, shapes[name], (0, most))
        model = cls(
            label=(*archive.labels, "object")[0],
            bank=archive.members.get(_BANK),
            templates=templates,
            parents=archive.array("parents", (-1,)).astype(np.int64),
            **{name: archive.array(name, shape) for name, shape in shapes.items()},
        )
        usable = model.sizes.min() > 0 and 0 < len(model.masks) <= len(model.shapes)
        if not usable or model.hdt_weights.shape != model.structure.hierarchy.default_weights.shape:
            raise ModelError("the model's arrays do not fit one another")
        return model

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        graphs = {} if self.bank is None else {Path(_BANK).stem: self.bank}
        write_archive(Path(path), "objects", graphs, arrays, labels=[self.label])

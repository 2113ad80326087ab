"""Everything that is learned about a scene's regions, and its place in a model file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hdtcore.arrays import Floats
from hdtcore.errors import ModelError, ParameterError
from hdtcore.fields.gaussians import Gaussians
from hdtcore.fields.homogeneous import Field
from hdtcore.fields.network import Network
from hdtcore.models.archive import Archive, write_archive
from hdtcore.regions.features import FEATURES, GRID, PLAIN_FEATURES

MAX_CLASSES = 64
"""The time for a frame grows with the square of the number of classes."""
HIDDEN = (96, 48)

_MAX_EDGES = 256
_SANE = (-1e6, 1e6)  # far beyond any learned weight, and too small to overflow float32


@dataclass(frozen=True, slots=True)
class RegionModel:
    """A region model.

    Attributes:
        labels: The classes' names.
        appearance: A network if it was taught by label images, and Gaussians if by none.
        field: The potentials between sites.
    """

    labels: tuple[str, ...]
    appearance: Network | Gaussians
    field: Field

    def unaries(self, features: Floats) -> Floats:
        """Return the appearance model's maps for `site_features`."""
        plain = isinstance(self.appearance, Gaussians)
        return self.appearance.unaries(features[PLAIN_FEATURES] if plain else features)

    @classmethod
    def from_archive(cls, archive: Archive) -> "RegionModel":
        """Check and unpack a model file, or raise ModelError."""
        count = len(archive.labels)
        if archive.kind != "regions":
            raise ModelError(f"{archive.path}: expected a model of regions, got {archive.kind}")
        if not 2 <= count <= MAX_CLASSES or len(set(archive.labels)) < count:
            raise ModelError(
                f"{archive.path}: expected 2 to {MAX_CLASSES} different class names, "
                f"got {list(archive.labels)}"
            )
        try:
            return cls(archive.labels, _appearance(archive, count), _field(archive, count))
        except ParameterError as error:
            raise ModelError(f"{archive.path}: {error}") from error

    def save(self, path: Path) -> None:
        """Write the model file."""
        if isinstance(self.appearance, Gaussians):
            arrays = {"means": self.appearance.means, "whiteners": self.appearance.whiteners}
        else:
            arrays = {f"layer_{index}": layer for index, layer in enumerate(self.appearance.layers)}
        field = {name: getattr(self.field, name) for name in ("offsets", "potentials", "biases")}
        write_archive(path, "regions", {}, arrays | field, labels=self.labels)


def _appearance(archive: Archive, count: int) -> Network | Gaussians:
    if "means.npy" in archive.members:
        shape = (count, len(PLAIN_FEATURES))
        whiteners = archive.array("whiteners", (*shape, shape[1]), _SANE)
        return Gaussians(archive.array("means", shape, _SANE), whiteners)
    shapes = zip((*HIDDEN, count), np.add((FEATURES, *HIDDEN), 1).tolist(), strict=True)
    layers = (archive.array(f"layer_{index}", shape, _SANE) for index, shape in enumerate(shapes))
    return Network(tuple(layer.astype(np.float32) for layer in layers))


def _field(archive: Archive, count: int) -> Field:
    offsets = archive.array("offsets", (-1, 2))
    if len(offsets) > _MAX_EDGES or (np.abs(offsets) >= GRID[::-1]).any():
        raise ParameterError(f"expected at most {_MAX_EDGES} offsets, all within the grid")
    potentials = archive.array("potentials", (len(offsets), count, count), _SANE)
    return Field(offsets.astype(np.int64), potentials, archive.array("biases", (count,), _SANE))

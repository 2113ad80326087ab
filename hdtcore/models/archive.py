"""A model file: a zip of a JSON manifest, ONNX graphs and numpy arrays. Nothing in it is code."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from hdtcore.arrays import Floats, Integers
from hdtcore.errors import ModelError

FORMAT_VERSION = 1
SHIPPED = ("plates", "faces")
"""The kinds that have a shipped model, of the same name."""
KINDS = (*SHIPPED, "objects", "regions")
MAX_BYTES = 256 * 2**20
"""The most that a model may unpack to."""

_MANIFEST = "manifest.json"


@dataclass(frozen=True, slots=True)
class Archive:
    """The members of a model file."""

    path: Path
    kind: str
    members: Mapping[str, bytes]
    labels: tuple[str, ...]
    """What its user called the object, or the classes."""

    def member(self, name: str) -> bytes:
        """Return a member's bytes."""
        if name not in self.members:
            raise ModelError(f"{self.path}: the model has no {name}")
        return self.members[name]

    def array(self, name: str, shape: tuple[int, ...]) -> Floats:
        """Return a finite array of this shape, in which -1 allows any length."""
        try:
            values = np.load(io.BytesIO(self.member(f"{name}.npy")), allow_pickle=False).astype(
                float
            )
        except (ValueError, EOFError, MemoryError) as error:
            raise ModelError(f"{self.path}: {name} is damaged: {error}") from error
        fits = values.ndim == len(shape) and all(
            wanted in (-1, length) for wanted, length in zip(shape, values.shape, strict=True)
        )
        if not (fits and np.isfinite(values).all()):
            raise ModelError(
                f"{self.path}: expected {name} finite and of shape {shape}, got {values.shape}"
            )
        return np.asarray(values)


def model_path(name: str | PathLike[str]) -> Path:
    """Return the file of a shipped model's name, or else the name as a path."""
    shipped = isinstance(name, str) and name.lower() in SHIPPED
    return Path(__file__).with_name(f"{name}.hdt".lower()) if shipped else Path(name)


def read_archive(name: str | PathLike[str]) -> Archive:
    """Read a shipped model by name, or any model by path."""
    path = model_path(name)
    if not path.is_file():
        raise ModelError(
            f"no parser {str(name)!r}: expected {', '.join(map(repr, SHIPPED))} "
            "or the path of a trained model"
        )
    try:
        with zipfile.ZipFile(path) as file:
            if sum(member.file_size for member in file.infolist()) > MAX_BYTES:
                raise ModelError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB")
            members = {member: file.read(member) for member in file.namelist()}
        manifest = json.loads(members[_MANIFEST])
        version, kind = manifest["format"], manifest["kind"]
        labels = tuple(map(str, manifest.get("labels", ())))
    except (
        OSError,
        zipfile.BadZipFile,
        zlib.error,
        RuntimeError,
        EOFError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{path}: not a model, or a damaged one: {error}") from error
    if version != FORMAT_VERSION or kind not in KINDS:
        raise ModelError(
            f"{path}: a {kind!r} model of format {version}, which this version of hdtd cannot read"
        )
    return Archive(path, kind, members, labels)


def write_archive(
    path: Path,
    kind: str,
    graphs: Mapping[str, bytes],
    arrays: Mapping[str, Floats | Integers],
    *,
    labels: Sequence[str] = (),
) -> None:
    """Write a model, replacing any file at `path` only once the new one is whole."""
    manifest = {"format": FORMAT_VERSION, "kind": kind, "labels": list(labels)}
    members = {_MANIFEST: json.dumps(manifest).encode()}
    members |= {f"{name}.onnx": graph for name, graph in graphs.items()}
    for name, values in arrays.items():
        stream = io.BytesIO()
        np.save(stream, values)
        members[f"{name}.npy"] = stream.getvalue()
    partial = path.with_name(f"{path.name}.part")
    with zipfile.ZipFile(partial, "w") as file:
        for name, content in members.items():
            file.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # no timestamp
    partial.replace(path)

"""A model file: a zip of a JSON manifest, ONNX graphs and numpy arrays. Nothing in it is code."""

import io
import json
import zipfile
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
"""The most that a model's file may hold, or unpack to."""
MAX_MEMBERS = 1000

_MANIFEST = "manifest.json"
_MANIFEST_BYTES = 2**20
_MOST_VALUES = MAX_BYTES // 8
_ANY = (-1e12, 1e12)  # far beyond any learned value, and too small to overflow float32
_DIRECTORY_ENTRY = b"PK\x01\x02"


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

    def array(
        self, name: str, shape: tuple[int, ...], within: tuple[float, float] = _ANY
    ) -> Floats:
        """Return an array of this shape, in which -1 allows any length, and in this range."""
        stream = io.BytesIO(self.member(f"{name}.npy"))
        try:
            values = np.lib.format.read_array(stream, allow_pickle=False)
        except Exception as error:  # its header is parsed as Python, which fails in many ways
            raise ModelError(f"{self.path}: {name} is damaged: {error}") from error
        fits = values.ndim == len(shape) and all(
            wanted in (-1, length) for wanted, length in zip(shape, values.shape, strict=True)
        )
        if not fits or values.dtype.kind not in "biuf" or values.size > _MOST_VALUES:
            raise ModelError(
                f"{self.path}: expected {name} finite and of shape {shape}, "
                f"got {values.dtype} of shape {values.shape}"
            )
        values, (least, most) = values.astype(float, order="C"), within
        if not ((least <= values) & (values <= most)).all():
            raise ModelError(f"{self.path}: expected {name} finite, from {least:g} to {most:g}")
        return values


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
        members = _unpack(path)
        manifest = json.loads(members[_MANIFEST][:_MANIFEST_BYTES])
        version, kind, labels = manifest["format"], manifest["kind"], manifest.get("labels", [])
        "".join(labels).encode()  # they must be text that a message can carry
    except ModelError:
        raise
    except Exception as error:  # zip's, zlib's and JSON's share no narrower base
        raise ModelError(f"{path}: not a model, or a damaged one: {error}") from error
    if version != FORMAT_VERSION or kind not in KINDS:
        raise ModelError(
            f"{path}: a {kind!r} model of format {version}, which this version of hdtd cannot read"
        )
    return Archive(path, kind, members, tuple(labels))


def _unpack(path: Path) -> dict[str, bytes]:
    """Return a zip's members, in bounded time and memory whatever sizes it claims."""
    too_large = f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB and {MAX_MEMBERS} members"
    if path.stat().st_size > MAX_BYTES:
        raise ModelError(too_large)
    content = path.read_bytes()
    if content.count(_DIRECTORY_ENTRY) > MAX_MEMBERS:  # zipfile would first list them all
        raise ModelError(too_large)
    members = {}
    with zipfile.ZipFile(io.BytesIO(content)) as file:
        if sum(member.file_size for member in file.infolist()) > MAX_BYTES:
            raise ModelError(too_large)
        for member in file.infolist():
            # Only these methods stop at the size that is asked for.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ModelError(f"{path}: {member.filename!r} is neither stored nor deflated")
            with file.open(member) as stream:
                members[member.filename] = stream.read(member.file_size)
    return members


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

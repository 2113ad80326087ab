"""What the hub needs to know of a model without loading it."""

import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from hdtcore.models.archive import model_path, read_archive


@dataclass(frozen=True, slots=True)
class Model:
    """A model file's kind of parser, and the SHA-256 of its bytes."""

    kind: str
    digest: str


Models = Mapping[str, Model]
"""By the names that cameras give their parsers."""


def describe(name: str) -> Model:
    """Describe a shipped model or one by path, reading it only if it has changed.

    Raises:
        ModelError: There is no such model, or its file is damaged.
    """
    path = model_path(name)
    status = path.stat() if path.is_file() else None
    return _read(name, status and (status.st_ctime_ns, status.st_size, status.st_ino))


@functools.lru_cache(maxsize=64)
def _read(name: str, _signature: object) -> Model:
    archive = read_archive(name)
    with archive.path.open("rb") as file:
        return Model(archive.kind, hashlib.file_digest(file, "sha256").hexdigest())

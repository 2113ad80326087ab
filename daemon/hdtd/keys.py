"""CURVE keys, kept as ZeroMQ's certificate files, which its other bindings read too."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate

from hdtd.errors import UsageError

PUBLIC, SECRET = ".key", ".key_secret"

_MOST_BYTES = 2**16
_Z85_KEY = re.compile(rb"[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}")


@dataclass(frozen=True, slots=True)
class KeyPair:
    """Both halves, in Z85."""

    public: bytes
    secret: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class ClientKeys:
    """A client's own pair, and the public key of the daemon that it trusts."""

    own: KeyPair
    server: bytes

    @classmethod
    def read(cls, own: Path | None, server: Path | None) -> "ClientKeys":
        """Read the files that `--key` and `--server-key` name."""
        if own is None or server is None:
            raise UsageError("give both --key and --server-key; `hdtd keygen` makes keys")
        try:
            return cls(read_pair(own), read_public(server))
        except ValueError as error:
            raise UsageError(str(error)) from error


def make_pairs(stems: Iterable[Path]) -> list[Path]:
    """Write a public and a secret file for each path, and return them. None is ever replaced."""
    stems = dict.fromkeys(Path(str(own).removesuffix(SECRET).removesuffix(PUBLIC)) for own in stems)
    paths = [Path(f"{stem}{suffix}") for stem in stems for suffix in (PUBLIC, SECRET)]
    if folder := next((stem for stem in stems if stem.is_dir()), None):
        raise UsageError(f"{folder} is a folder; give a name in it, such as {folder / 'daemon'}")
    if taken := next(filter(os.path.lexists, paths), None):
        raise UsageError(f"{taken} exists; remove it first if you mean to replace that key")
    for stem in stems:
        stem.parent.mkdir(parents=True, exist_ok=True)
        Path(f"{stem}{SECRET}").touch(mode=0o600, exist_ok=False)
        create_certificates(stem.parent, stem.name)
    return paths


def read_public(path: Path) -> bytes:
    """Return the public key in a file, or raise ValueError."""
    return _read(path)[0]


def read_all_public(paths: Iterable[Path]) -> frozenset[bytes]:
    """Return the public keys in some files, and in the `.key` files of some folders."""
    files = (
        own for path in paths for own in (path.glob(f"*{PUBLIC}") if path.is_dir() else [path])
    )
    return frozenset(map(read_public, files))


def read_pair(path: Path) -> KeyPair:
    """Return the pair in a secret file, or raise ValueError."""
    public, secret = _read(path)
    if secret is None:
        raise ValueError(f"{path} holds only a public key; expected the {SECRET} file")
    if not _Z85_KEY.fullmatch(secret) or zmq.curve_public(secret) != public:
        raise ValueError(f"{path} is damaged: its two keys are not a pair")
    return KeyPair(public, secret)


def _read(path: Path) -> tuple[bytes, bytes | None]:
    no_key = ValueError(f"{path}: expected a key from `hdtd keygen`")
    try:
        if path.stat().st_size > _MOST_BYTES or not path.is_file():
            raise no_key
        public, secret = load_certificate(path)
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error
    except (ValueError, IndexError):
        raise no_key from None
    if not _Z85_KEY.fullmatch(public):
        raise no_key
    return public, secret

"""Where secrets are kept, and how a camera's user name and password go into its URL."""

import os
import re
import secrets
import sys
from pathlib import Path
from urllib.parse import quote

_SOURCE_VARIABLE = "HDTD_SOURCE"
_HOST_AND_PORT = re.compile(r"(?:\[[\w:.%]+\]|[\w.-]+)(?::\d{1,5})?")
# All else goes as it is, because FFmpeg cuts an RTSP login short at so many encoded bytes.
_RESERVED, _LONGEST_RTSP_LOGIN = re.compile(r"[%/?#@+\[\] ]"), 127
_ADVICE = "give the password as password, password_env or password_file"


def read_variable(name: str) -> str:
    """Return a secret from the environment."""
    if not (secret := os.environ.get(name)):
        # Anything but a name in capitals may be the secret itself, in the wrong place.
        shown = f" {name}" if re.fullmatch(r"[A-Z_][A-Z\d_]*", name) else ""
        raise ValueError(f"the environment variable{shown} is not set, or is empty")
    return secret.rstrip("\r\n")


def read_file(path: Path) -> str:
    """Return a secret from a file of one line, without the spaces that `echo` and editors leave."""
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text") from None
    if not secret or "\n" in secret:
        raise ValueError(f"{path}: expected one line, with the password alone")
    return secret


def generated_file(path: Path) -> Path:
    """Return the path of a private file with a random secret, which the first call makes."""
    if not (path.exists() and path.stat().st_size):  # a full disk may have left it empty
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(f"{secrets.token_hex(24)}\n")
    return path


def with_login(url: str, username: str | None, password: str | None) -> str:
    """Return a URL as FFmpeg must be given it, with any credentials encoded exactly once.

    They replace `{username}` and `{password}` if it has those, and otherwise go before the host.
    Errors repeat no part of the URL.
    """
    if not f"{url}{username}{password}".isprintable():
        raise ValueError("the URL, user name or password holds a line break or control character")
    scheme, _, rest = url.partition("://")
    login, rest = _split_login(rest)
    user, _, secret = login.partition(":")
    given = {"{username}": username, "{password}": password}
    if any(name in url for name in given):
        for name, value in given.items():
            if name in url and value is None:
                raise ValueError(f"the URL has {name}, but no {name[1:-1]} is set")
            if name not in url and value is not None:
                raise ValueError(f"a {name[1:-1]} is set, but the URL has no {name} for it")
            login = login.replace(name, _encode(value or ""))
            rest = rest.replace(name, quote(value or "", safe=""))
    elif (user and username is not None) or (secret and password is not None):
        raise ValueError("the URL already has a user name or password; give each only once")
    elif password is not None and not (user or username):
        raise ValueError("a password needs a username")
    elif user or username:
        # Without the colon, FFmpeg would not answer a challenge.
        login = f"{user or _encode(username or '')}:{secret or _encode(password or '')}"
    if scheme.startswith("rtsp") and len(login.encode()) > _LONGEST_RTSP_LOGIN:
        raise ValueError(
            f"the user name and password take more than {_LONGEST_RTSP_LOGIN} bytes when encoded"
        )
    return f"{scheme}://{login}{'@' * bool(login)}{rest}"


def private_source(argument: str | None) -> str | None:
    """Return `--source`, or else the environment's.

    Every user of the machine can list command lines. So given a URL that may hold a password, the
    program starts afresh with that URL moved to its environment.
    """
    if argument is None:
        return os.environ.get(_SOURCE_VARIABLE) or None
    if re.search(r"://.*[@=]", argument):
        command = "\0".join([sys.executable, *sys.orig_argv[1:]])
        rest, found = re.subn(rf"\0--source[=\0]{re.escape(argument)}(?=\0|$)", "", command)
        if found:
            os.execve(sys.executable, rest.split("\0"), os.environ | {_SOURCE_VARIABLE: argument})
    return argument


def _split_login(rest: str) -> tuple[str, str]:
    """Split what follows the scheme at the host, though the password's punctuation is raw."""
    authority = re.split(r"[/?#]", rest)[0]
    login, _, host = authority.rpartition("@")
    tail = rest[len(authority) :]
    if "@" in tail and ":" in authority:
        # FFmpeg would take a piece of the password for the host, and look that up.
        if _HOST_AND_PORT.fullmatch(host) and (login or not tail.startswith("/")):
            raise ValueError(f"cannot tell where the URL's password ends; {_ADVICE}")
        if not _HOST_AND_PORT.fullmatch(host):
            login, _, after = rest.rpartition("@")
            host = re.split(r"[/?#]", after)[0]
            tail = after[len(host) :]
    if not _HOST_AND_PORT.fullmatch(host):
        raise ValueError(
            "expected a URL with a host and perhaps a port, as in rtsp://host:554/path"
        )
    return _encode(login).replace("%25", "%"), host + tail


def _encode(text: str) -> str:
    return _RESERVED.sub(lambda found: quote(found[0], safe=""), text)

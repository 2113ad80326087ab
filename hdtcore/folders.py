"""Finding somewhere to write when the install, and perhaps the home folder, is read-only."""

import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path


def can_write(folder: Path) -> bool:
    """Say whether this user can write in a folder, or else make it. Nothing is made."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


def home_folder(find: Callable[[str], Path]) -> Path | None:
    """Return hdtd's folder by a function of platformdirs, or None for a user with no home."""
    try:
        folder = find("hdtd")
    except RuntimeError:
        return None
    return folder if folder.is_absolute() else None  # its older versions leave the `~`


def private_folder(purpose: str) -> Path:
    """Return a temporary folder that is the same from run to run, and this user's alone.

    Raises:
        OSError: There is no temporary folder, or another user could have put files in this one.
    """
    folder = Path(tempfile.gettempdir(), f"hdtd-{purpose}-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private to this user")
    return folder

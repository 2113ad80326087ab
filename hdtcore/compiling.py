"""Kernels: functions that numba compiles once and keeps in a cache that can be trusted.

Alone, numba's cache misses changes in other files, lets processes race to fill it, and raises if
it is read-only, full or damaged. So each version of a kernel has its own folder, with a lock.
"""

import contextlib
import fcntl
import functools
import hashlib
import logging
import pickle
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import IO, Any, TypeVar, cast

import numpy as np
import platformdirs
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from hdtcore.folders import can_write, home_folder, private_folder

log = logging.getLogger(__name__)

_IN_PACKAGE = Path(__file__).with_name("__pycache__") / "kernels"
_PATIENCE_SECONDS = 30.0  # with a process that holds a lock, and may have been stopped

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: object) -> Callable[[Function], Function]:
    """Return a decorator like `njit(cache=True, **options)`."""
    # Nothing calls a kernel from C, and each wrapper takes time to compile.
    options = {"nopython": True, "no_cfunc_wrapper": True, **options}

    def decorate(function: Function) -> Function:
        return cast(Function, _Kernel(function, targetoptions=options))

    return decorate


def cache_folder() -> Path:
    """Return the first place that can be written, ending with a private temporary folder."""
    for place in (config.CACHE_DIR, _IN_PACKAGE, home_folder(platformdirs.user_cache_path)):
        if place and can_write(Path(place)):
            return Path(place).absolute()
    return private_folder("cache")


class _Kernel(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        """Load the kernel for some types, or compile and save it, while other processes wait."""
        with global_compiler_lock:
            self.targetctx.refresh()  # slow the first time, so not while others wait
            try:
                with _locked(self._folder):
                    return self._compile_or_mend(sig)
            except OSError as error:  # if only saving failed, the kernel is ready by now
                _warn_once(error.strerror or str(error))
                return super().compile(sig)

    def _compile_or_mend(self, sig: Any) -> Any:
        try:
            return super().compile(sig)
        except (pickle.UnpicklingError, EOFError):  # as a power cut leaves files
            for path in self._folder.glob("*/*.nb?"):
                path.unlink()
            return super().compile(sig)

    @functools.cached_property
    def _folder(self) -> Path:
        """Where this version is cached. The first use turns the cache on."""
        version = hashlib.sha256(b"\0".join(_ingredients(self))).hexdigest()[:16]
        name = f"{self.py_func.__module__}.{self.py_func.__name__}-{version}"
        root = cache_folder()
        root.mkdir(mode=0o755 if root == _IN_PACKAGE else 0o700, parents=True, exist_ok=True)
        folder = root / name
        folder.mkdir(exist_ok=True)
        with _locked(folder):
            self._cache_in(folder)
            _seed(Path(str(self.stats.cache_path)), _IN_PACKAGE / name)
        return folder

    def _cache_in(self, folder: Path) -> None:
        """Turn the cache on, and leave numba's settings as they were for the caller's own code."""
        usual = config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES
        config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = str(folder), "UserProvidedCacheLocator"
        try:
            self.enable_caching()
        except RuntimeError as error:
            raise OSError(f"cannot write in {folder.parent}") from error
        finally:
            config.CACHE_DIR, config.CACHE_LOCATOR_CLASSES = usual


def _ingredients(value: object) -> Iterator[bytes]:
    """Yield what numba builds into a kernel: its file, and the globals and kernels that it uses."""
    if isinstance(value, CPUDispatcher):
        code, scope = value.py_func.__code__, value.py_func.__globals__
        yield Path(code.co_filename).read_bytes() + repr(value.targetoptions).encode()
        for name in _names(code):
            if scope.get(name) is not value:
                yield from _ingredients(scope.get(name))
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, tuple):
        for item in value:
            yield from _ingredients(item)
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
        yield repr(value).encode()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _seed(cache: Path, installed: Path) -> None:
    """Start from what was compiled into the install, before it was moved or made read-only."""
    index = next(installed.glob("*/*.nbi"), None)
    if index and not any(cache.glob("*.nbi")):
        for path in (*index.parent.glob("*.nbc"), index):
            shutil.copyfile(path, cache / path.name)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with (folder / "lock").open("a") as file:
        while not _try_lock(file) and time.monotonic() < deadline:
            time.sleep(0.01)
        yield


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@functools.cache
def _warn_once(cause: str) -> None:
    log.warning("compiled kernels cannot be kept (%s); set NUMBA_CACHE_DIR to start sooner", cause)

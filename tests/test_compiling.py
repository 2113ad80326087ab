"""The kernels' cache, through a small kernel in a copy of the library that a test may lock."""

import os
import pwd
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
import pytest

import hdtcore
from hdtcore.compiling import cache_folder
from hdtcore.folders import home_folder, private_folder
from running import unprivileged

KERNEL = """
from hdtcore.compiling import kernel
from steps import STEP

@kernel()
def _step(): return STEP

@kernel()
def advance(x): return x + _step()
"""
PROGRAM = (
    "import sums; print(sums.advance(1), 'loaded' if sums.advance.stats.cache_hits else 'compiled')"
)


@pytest.fixture
def install():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copytree(
            Path(hdtcore.__file__).parent,
            folder / "hdtcore",
            ignore=shutil.ignore_patterns("kernels", "*.nb?", "*.hdt"),
        )
        (folder / "sums.py").write_text(KERNEL)
        (folder / "steps.py").write_text("STEP = 10")
        (folder / "tmp").mkdir()
        yield folder


def start(install, prefix=(), **options):
    settings = {"HOME": "/nonexistent", "TMPDIR": str(install / "tmp"), "NUMBA_CACHE_DIR": ""}
    return subprocess.Popen(
        [*prefix, sys.executable, "-B", "-c", PROGRAM],
        cwd=install,
        env=os.environ | settings | {"XDG_CACHE_HOME": "/dev/null/cache"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )


def run(install, *arguments, **options):
    return start(install, *arguments, **options).communicate(timeout=120)[0].strip()


def test_one_process_compiles_and_no_stale_or_damaged_code_is_used(install):
    rivals = [start(install) for _ in range(2)]
    assert sorted(own.communicate()[0] for own in rivals) == ["11 compiled\n", "11 loaded\n"]

    (install / "steps.py").write_text("STEP = 20")  # as an upgrade might, in another file
    assert run(install) == "21 compiled"

    for path in install.rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:40])
    assert run(install) == "21 compiled"

    # What was compiled before the install became read-only still counts.
    subprocess.run(["chmod", "-R", "a-w", install / "hdtcore"], check=True)
    assert run(install, unprivileged()) == "21 loaded"
    (fallback,) = (install / "tmp").iterdir()
    assert fallback.stat().st_mode & 0o777 == 0o700

    fallback.chmod(0o777)
    warning, result = run(install, unprivileged()).splitlines()
    assert "is not private" in warning
    assert result == "21 compiled"


def test_a_cache_that_cannot_be_saved_costs_only_a_warning(install):
    output = run(install, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    warning, result = output.splitlines()
    assert "cannot be kept (File too large)" in warning
    assert result == "11 compiled"

    # As if the disk had filled before numba could make its own folders.
    for folder in install.glob("hdtcore/__pycache__/kernels/*"):
        shutil.rmtree(next(path for path in folder.iterdir() if path.is_dir()))
        folder.chmod(0o500)
    warning, result = run(install, unprivileged()).splitlines()
    assert "cannot write in" in warning
    assert result == "11 compiled"


def test_a_private_folder_is_never_a_link(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    folder = private_folder("cache")
    folder.rename(tmp_path / "elsewhere")
    folder.symlink_to(tmp_path / "elsewhere")
    with pytest.raises(PermissionError, match="not private"):
        private_folder("cache")


def test_a_user_unknown_to_the_system_has_no_home(monkeypatch):
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert home_folder(platformdirs.user_cache_path) is None
    assert cache_folder().is_absolute()

import pytest
from hypothesis import settings

import hdtcore
from beasts import example
from hdtcore.objects.training.recipe import Lesson, teach
from hdtd.traffic import Traffic, write_clip

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_state(tmp_path, monkeypatch):
    """Keep every daemon that a test starts away from the user's stored events."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def parser():
    """The shipped model. Warming it also fills numba's cache for the daemon's workers."""
    loaded = hdtcore.load("plates")
    loaded.warm_up()
    return loaded


@pytest.fixture(scope="session")
def faces():
    loaded = hdtcore.load("faces")
    loaded.warm_up()
    return loaded


@pytest.fixture(scope="session")
def beast_model(tmp_path_factory):
    """The path of a model taught from one drawn animal."""
    path = tmp_path_factory.mktemp("models") / "beast.hdt"
    teach([example()], lesson=Lesson(label="beast")).save(path)
    return path


@pytest.fixture(scope="session")
def traffic():
    return Traffic(seconds=5.5, seed=1)


@pytest.fixture(scope="session")
def clip(traffic, parser, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "traffic.mp4"
    write_clip(path, traffic.frames())
    return path

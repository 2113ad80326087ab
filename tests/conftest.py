import pytest
from hypothesis import settings

import hdtcore
from beasts import example
from hdtcore.objects.training.recipe import Lesson, teach
from hdtd.traffic import Traffic, write_clip

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_sessionfinish(session):
    """Under xdist, every worker's skips reach the controller's reporter."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nERROR: tests were skipped, which --no-skips forbids", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """Fill numba's cache before the workers start, so that no test's deadline includes it."""
    for name in ("plates", "faces"):
        hdtcore.load(name).warm_up()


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

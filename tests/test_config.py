from pathlib import Path

import pytest

from hdtd.config import available_cpus, load_config
from hdtd.errors import UsageError
from hdtd.sources import Source

GATE = '[cameras.gate]\nsource = "rtsp://127.0.0.1/stream"\n'


def load(folder, text):
    (folder / "c.toml").write_bytes(text.encode())
    return load_config(folder / "c.toml")


def test_defaults_are_on_loopback(tmp_path):
    config = load(tmp_path, "\ufeff" + GATE.replace("\n", "\r\n"))

    assert (config.publish.bind, config.http.bind) == ("tcp://127.0.0.1:5556", "127.0.0.1:9556")
    assert (config.workers, config.cameras["gate"].parsers) == (1, ("plates",))


def test_a_path_is_relative_to_the_file(tmp_path):
    (tmp_path / "a.mp4").touch()

    config = load(
        tmp_path, '[cameras.a]\nsource = "a.mp4"\n[cameras.b]\nsource = 0\nparsers = "Plates"'
    )

    assert config.cameras["a"].source == Source("file", str(tmp_path / "a.mp4"))
    assert config.cameras["b"].source == Source("webcam", "0")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (GATE + "parser = 1", "cameras.gate: unknown key 'parser'; did you mean 'parsers'"),
        ("[Daemon]\n" + GATE, "unknown key 'Daemon'; did you mean 'daemon'"),
        ("[daemon]\nworkers = 0\n" + GATE, "daemon.workers: 0 needs a .remote_workers"),
        ('[http]\nbind = "9556"\n' + GATE, "http.bind: expected HOST:PORT"),
        ('[publish]\nbind = "127.0.0.1:5556"\n' + GATE, "publish.bind: expected tcp://"),
        (GATE + 'parsers = ["cats"]', "cameras.gate.parsers: no parser '.*cats'"),
        (GATE + 'parsers = ["plates", "plates"]', "one parser of each kind"),
        (GATE + "loop = true", "are for files"),
        (GATE.replace("gate", '"a/b"'), "cameras.a/b: expected a name"),
        ('[cameras.gate]\nsource = "gone.mp4"', "cameras.gate.source: no such file: .*gone.mp4"),
        ("[cameras.gate]", "cameras.gate.source: Field required"),
        ("[cameras.gate", "not valid TOML"),
        ("", "no cameras"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, message):
    with pytest.raises(UsageError, match=rf"^\S*c\.toml: .*{message}.*$"):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "setting",
    [
        'source = "rtps://u:hunter2@h/"',
        'source = "u:hunter2@h/"',
        'source = ["rtsp://u:hunter2@h/"]',
        'sorce = "rtsp://u:hunter2@h/"',
    ],
)
def test_no_error_repeats_a_password(tmp_path, setting):
    with pytest.raises(UsageError) as error:
        load(tmp_path, f"[cameras.gate]\n{setting}")

    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("configs/*.toml")), ids=lambda path: path.name
)
def test_the_examples_are_valid(path):
    assert load_config(path).cameras


def test_a_container_quota_limits_the_cpus(tmp_path):
    unlimited = available_cpus(tmp_path)
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert available_cpus(tmp_path) == unlimited
    (tmp_path / "cpu.max").write_text("50000 100000\n")
    assert available_cpus(tmp_path) == 1

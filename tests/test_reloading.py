"""SIGHUP, systemd's notices, and shards."""

import signal
import socket
import tempfile

import pytest

from hdtcore.models.archive import write_archive
from hdtd.config import make_config
from hdtd.daemon import Daemon
from hdtd.errors import UsageError
from hdtd.events.office import Office
from hdtd.reloading import needing_restart
from hdtd.shards import Shard
from roadside import live_camera
from running import ANY_PORTS, ONE_WORKER, PATIENCE, alive, camera, daemon, until
from scenery import backdrop, scene

ZONE = "[cameras.gate.zones.{}]\npolygon = [[0, 0], [1, 0], [1, 1], [0, 1]]\n"
ACCESS = "[cameras.gate.access]\nlists = 'staff'\nzone = '{}'\n[lists.staff]\nfile = 'staff.csv'\n"


@pytest.fixture
def manager(monkeypatch):
    """The socket on which systemd would listen."""
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener,
    ):
        listener.bind(f"{folder}/notify")
        listener.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", f"{folder}/notify")
        yield listener


def linger(running, name, test=lambda frame: True):
    for _ in range(10):
        frame = running.wait_for("frame", lambda own: own["camera"] == name and test(own))
    return frame


def test_reloads_change_what_they_should_and_disturb_nothing_else(tmp_path, manager, parser, faces):
    (tmp_path / "staff.csv").write_text("plate\nKT482XA\n")
    write_archive(tmp_path / "hollow.hdt", "faces", {}, {})

    def reload(settings):
        (tmp_path / "hdtd.toml").write_text(ANY_PORTS + ONE_WORKER + settings)
        running.process.send_signal(signal.SIGHUP)
        assert manager.recv(100).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert manager.recv(100) == b"READY=1"
        return running.metrics()["hdtd_config_reload_ok"]

    with live_camera() as road, live_camera() as yard:
        road.picture, yard.picture = scene(), backdrop((120, 160))
        gate, other = camera(road.url), camera(yard.url, "yard")
        with daemon(tmp_path, ONE_WORKER + gate + other) as running:
            assert manager.recv(100) == b"READY=1"
            car = running.wait_for("vehicle")
            linger(running, "yard")
            captures, workers = running.children("hdtd.capture"), running.children("hdtd.worker")

            # A zone and a list take effect on the parked car, which stays the same vehicle.
            assert reload(gate + ZONE.format("bay") + ACCESS.format("bay") + other)
            assert running.wait_for("access")["vehicle"] == car["id"]
            good = gate + ZONE.format("kerb") + ACCESS.format("kerb") + other
            assert reload(good)
            frame = linger(running, "gate", lambda frame: frame["plates"])
            assert (running.events(), frame["plates"][0]["track"]) == (
                ["confirmed", "access"],
                car["id"],
            )

            assert not reload("[cameras.gate")
            assert not reload(good.replace("staff.csv", "absent.csv"))
            assert not reload(good + camera(yard.url, "door", parsers=["hollow.hdt"]))
            assert not reload(good + "[store]\ndays = 1\n")
            assert 'camera="door"' not in running.get("/metrics")[1]
            assert len(alive(captures + workers)) == 3

            assert reload(other + camera(yard.url, "door", parsers=["faces"]))
            ended = running.wait_for("status", lambda own: own["state"] == "ended")
            assert (ended["camera"], running.events()[2:]) == ("gate", ["ended"])
            assert linger(running, "door")["faces"] == []
            until(lambda: len(alive(captures + workers)) == 1)
            scrape = running.get("/metrics")[1]
            assert ('camera="gate"' in scrape, 'list="staff"' in scrape) == (False, False)
            assert 'hdtd_last_read_timestamp_seconds{camera="door"}' not in scrape
            assert running.metrics()["hdtd_worker_restarts_total"] == 0
        assert manager.recv(100) == b"STOPPING=1"

    for outcome, count in {"applied": 3, "refused": 3, "needs_restart": 1}.items():
        assert f'hdtd_config_reloads_total{{outcome="{outcome}"}} {count}.0' in scrape
    calm = [own for own in running.messages if own["camera"] == "yard" and own["type"] == "frame"]
    assert [own["seq"] for own in calm] == list(range(calm[0]["seq"], calm[-1]["seq"] + 1))
    assert [own["frame"] for own in calm] == sorted(own["frame"] for own in calm)
    log = running.log.read_text()
    assert "these changes need a restart: store.days" in log
    assert all(cause in log for cause in ("not valid TOML", "absent.csv", "hollow.hdt"))


def test_a_new_source_and_a_first_camera_of_plates_start_under_the_watchdog(
    tmp_path, manager, monkeypatch, parser, faces
):
    monkeypatch.setenv("WATCHDOG_USEC", "400000")
    with live_camera() as first, live_camera() as second:
        second.picture = scene()
        with daemon(tmp_path, camera(first.url, parsers=["faces"])) as running:
            assert manager.recv(100) == b"WATCHDOG=1"
            before = running.wait_for("frame")

            (tmp_path / "hdtd.toml").write_text(ANY_PORTS + camera(second.url))
            running.process.send_signal(signal.SIGHUP)

            car = running.wait_for("vehicle")
            assert running.wait_for("frame")["seq"] > before["seq"]
            assert len(running.children("hdtd.capture")) == 1
    assert (car["text"], car["stored"]) == ("KT482XA", True)


def cameras(names, **tables):
    source = {"source": "rtsp://camera.example/"}
    return make_config({"cameras": dict.fromkeys(names, source), **tables})


def test_the_changes_that_need_a_restart_are_named():
    hook = {"url": "http://hook.example/", "secret": "12345678"}
    changed = cameras(
        "bc", daemon={"workers": 3, "site": "x"}, webhooks={"a": hook}, mqtt={"host": "h"}
    )

    assert needing_restart(cameras("ab"), changed) == ["daemon.site", "webhooks", "mqtt"]


def test_shards_share_out_the_cameras_and_keep_links_whole():
    links = {"one": {"from": "a", "to": "e"}, "two": {"from": "e", "to": "c"}}

    def deal(names):
        return [Shard.parse(f"hdtd-{own}/3").of(cameras(names, links=links)) for own in range(3)]

    shards = deal("abcdefg")

    assert ["".join(own.cameras) for own in shards] == ["ace", "bf", "dg"]
    assert [list(own.links) for own in shards] == [["one", "two"], [], []]
    assert [own.daemon.site for own in shards] == ["local-0", "local-1", "local-2"]
    assert ["".join(own.cameras) for own in deal("abcdefgh")] == ["ace", "bfh", "dg"]


@pytest.mark.parametrize("text", ["3/3", "1", "0/0", "-1/3", "hdtd/3", "1/2/3"])
def test_an_impossible_shard_is_refused(text):
    with pytest.raises(UsageError, match="expected I/N"):
        Shard.parse(text)


def test_sighup_cannot_kill_a_daemon_that_is_starting_or_stopping(tmp_path, monkeypatch):
    handlers = []
    for step in ("__init__", "__exit__"):

        def spy(*arguments, usual=getattr(Office, step)):  # noqa: B008
            handlers.append(signal.getsignal(signal.SIGHUP))
            return usual(*arguments)

        monkeypatch.setattr(Office, step, spy)
    ports = {"publish": {"bind": "tcp://127.0.0.1:0"}, "http": {"bind": "127.0.0.1:0"}}
    config = cameras("a", daemon={"state_dir": tmp_path}, **ports)

    with Daemon(config, lambda: config):
        pass

    assert list(map(callable, handlers)) == [True, True]


def test_a_checked_camera_no_longer_needs_its_models_file(tmp_path):
    write_archive(model := tmp_path / "own.hdt", "faces", {}, {})
    own = make_config({"cameras": {"a": {"source": "0", "parsers": [str(model)]}}}).cameras["a"]
    model.unlink()

    assert list(own.kinds.values()) == ["faces"]

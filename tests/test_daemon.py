"""The daemon, with real processes, sockets and servers on loopback."""

import contextlib
import os
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from hdtcore.plates.alphabet import fold
from hdtd.traffic import write_clip
from roadside import live_camera
from running import (
    ANY_PORT_OPTIONS,
    ANY_PORTS,
    alive,
    camera,
    daemon,
    hdtd,
    json_lines,
    processes,
    results,
    until,
)
from scenery import backdrop, scene

pytestmark = pytest.mark.usefixtures("parser")


def test_the_daemon_and_parse_agree_on_a_file(tmp_path):
    # Slow enough that a busy machine drops no frame. The car drives in, waits and leaves.
    places = [(200, 120), (240, 140), (290, 170), *[(330, 200)] * 3, (380, 240)]
    frames = [backdrop()] * 2 + [scene(centre=place) for place in places] + [backdrop()]
    write_clip(tmp_path / "a.mp4", frames, rate=3)

    with daemon(tmp_path, camera("a.mp4")) as running:
        running.wait_for("status", lambda message: message["state"] == "ended")
        assert running.process.wait(30) == 0
    offline = json_lines(hdtd("parse", "--parser", "plates", tmp_path / "a.mp4").stdout)

    assert results(running.messages) == results(offline)
    assert [m["frame"] for m in offline if m["type"] == "frame"] == list(range(10))
    assert [(m["state"], m["text"]) for m in offline if m["type"] == "vehicle"] == [
        ("confirmed", "KT482XA"),
        ("ended", "KT482XA"),
    ]


def test_a_still_scene_with_b_frames_has_a_message_for_each_frame_and_wakes_for_a_car(tmp_path):
    frames = [backdrop()] * 125 + [scene(centre=(200 + 4 * step, 150)) for step in range(25)]
    write_clip(tmp_path / "a.mp4", frames, rate=25, bf=3, b_strategy=0)

    with daemon(tmp_path, camera("a.mp4")) as running:
        running.wait_for("status", lambda message: message["state"] == "ended")

    shown = [(m["frame"], m["pts"]) for m in running.messages if m["type"] == "frame"]
    assert [own for own in shown if 75 <= own[0] < 125] == [(n, n / 25) for n in range(75, 125)]
    assert {m["text"] for m in running.messages if m["type"] == "vehicle"} == {"KT482XA"}


def test_two_cameras_publish_and_are_scraped_and_watched(tmp_path, clip, traffic):
    with daemon(
        tmp_path, camera(clip, "cam1", loop=True) + camera(clip, "cam10", loop=True)
    ) as running:
        assert running.get("/healthz")[0] == 200
        vehicle = running.wait_for("vehicle")
        scrapes = [running.metrics(name) for name in ("cam1", "cam10") * 10] + [running.metrics()]
        assert [running.get(path)[0] for path in ("/", "/readyz", "/nothing")] == [200, 200, 404]
        watched = json_lines(
            hdtd("watch", running.endpoint, "--topic", "frame/cam1/", "--count", 5).stdout
        )

    assert (fold(vehicle["text"]), vehicle["schema"], vehicle["replay"]) == (
        traffic.texts[0],
        1,
        True,
    )
    assert [(m["type"], m["camera"]) for m in watched] == [("frame", "cam1")] * 5
    assert [m["seq"] - watched[0]["seq"] for m in watched] == list(range(5))
    for metrics in scrapes:
        fates = ("parsed_total", "skipped_total", "dropped_total", "in_flight")
        assert metrics["hdtd_frames_captured_total"] == sum(
            metrics[f"hdtd_frames_{fate}"] for fate in fates
        )
    assert (metrics["hdtd_source_up"], metrics["hdtd_build_info"]) == (2, 1)
    for name in (
        "vehicles_total",
        "workers_ready",
        "frame_latency_seconds_count",
        "parse_duration_seconds_count",
    ):
        assert metrics[f"hdtd_{name}"] > 0


def test_a_file_resumes_where_its_capture_process_died(tmp_path, clip):
    with daemon(tmp_path, camera(clip, loop=True)) as running:
        before = running.wait_for("frame", lambda message: message["frame"] > 5)
        (victim,) = running.children("hdtd.capture")

        os.kill(victim, signal.SIGKILL)

        until(lambda: not alive([victim]))
        assert running.wait_for_fresh_frame()["frame"] > before["frame"]


def test_without_a_worker_the_daemon_is_healthy_but_not_ready(tmp_path, clip):
    with daemon(tmp_path, camera(clip, loop=True)) as running:
        running.wait_for("frame")

        os.kill(running.children("hdtd.worker")[0], signal.SIGKILL)

        until(lambda: running.get("/readyz")[0] == 503)
        assert running.get("/healthz")[0] == 200
        until(lambda: running.get("/readyz")[0] == 200)


def test_a_file_that_keeps_killing_its_capture_ends_the_run(tmp_path, clip):
    with daemon(tmp_path, camera(clip, loop=True)) as running:

        def kill_captures():
            for pid in running.children("hdtd.capture"):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            return running.process.poll()

        assert until(kill_captures) == 1
        assert "killed by signal 9" in running.log.read_text().splitlines()[-1]


@pytest.mark.parametrize("occupant", ["file", "socket"])
def test_an_ipc_path_in_use_is_left_alone(clip, occupant):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        path = Path(folder) / "pub"
        if occupant == "file":
            path.touch()
        else:
            listener.bind(str(path))
            listener.listen()

        result = hdtd(
            "run", "--source", clip, "--publish", f"ipc://{path}", "--http", "127.0.0.1:0"
        )

        assert (result.returncode, path.is_socket()) == (1, occupant == "socket")
        assert "already in use" in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_everything_even_a_hung_child(tmp_path, clip, ending):
    with daemon(tmp_path, camera(clip, loop=True)) as running:
        running.wait_for("vehicle")
        children = running.children()
        os.kill(children[0], signal.SIGSTOP)

        os.killpg(running.process.pid, ending)  # as a terminal sends Ctrl-C

        assert running.process.wait(5) == 0
        assert (len(children), alive(children)) == (2, set())
        running.wait_for("vehicle", lambda message: message["state"] == "ended")
        running.wait_for("status", lambda message: message["state"] == "ended")
        assert "Traceback" not in running.log.read_text()


def test_an_mjpeg_camera_is_read_reconnected_and_its_password_kept(tmp_path):
    with (
        live_camera() as source,
        daemon(tmp_path, camera(source.url.replace("//", "//admin:hunter2@"))) as running,
    ):
        source.picture = scene()
        vehicle = running.wait_for("vehicle")
        source.picture = None
        running.wait_for("status", lambda message: message["state"] == "lost")
        source.picture = scene()
        running.wait_for_fresh_frame()
        assert running.metrics()["hdtd_source_reconnects_total"] >= 1
        commands = [command for _, parent, command in processes() if parent == running.process.pid]
        everything = [running.messages, running.get("/metrics"), running.log.read_text(), commands]

    assert (vehicle["text"], vehicle["replay"]) == ("KT482XA", False)
    assert "hunter2" not in str(everything)


def test_an_absent_camera_is_reported_and_spares_the_others(tmp_path, clip):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        absent = camera(f"rtsp://admin:hunter2@127.0.0.1:{closed.getsockname()[1]}/", "absent")
        with daemon(tmp_path, absent + camera(clip, loop=True)) as running:
            lost = running.wait_for("status", lambda message: message["state"] == "lost")
            assert running.wait_for_fresh_frame()["camera"] == "gate"

    assert (lost["camera"], lost["reason"]) == ("absent", "Connection refused")
    assert "hunter2" not in running.log.read_text()


@pytest.mark.parametrize("first", ["tcp://127.0.0.1:0", '"127.0.0.1:0'])
def test_a_port_in_use_gets_one_line(tmp_path, clip, first):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = ANY_PORTS.replace(first, f"{first[:-1]}{taken.getsockname()[1]}")
        (tmp_path / "c.toml").write_text(settings + camera(clip))

        result = hdtd("run", tmp_path / "c.toml")

    (line,) = result.stderr.splitlines()
    assert (result.returncode, line.endswith("Address already in use")) == (1, True)


def test_a_file_that_is_no_video_fails_the_run(tmp_path):
    (tmp_path / "a.mp4").write_text("hello")

    result = hdtd("run", "--source", tmp_path / "a.mp4", *ANY_PORT_OPTIONS)

    assert result.returncode == 1
    assert "a.mp4: not a video" in result.stderr.splitlines()[-1]


def test_the_demo_reads_its_own_traffic():
    result = hdtd("demo", "--seconds", 4)

    assert result.returncode == 0, result.stderr
    assert result.stdout.count("as rendered") >= 2
    assert "misread" not in result.stdout

"""Frames keep coming, whatever a child, a subscriber, the log or the disk does."""

import fcntl
import os
import signal
import socket
import statistics
import subprocess
import sys
from pathlib import Path

import cv2
import msgpack
import numpy as np
import pytest
import zmq

from hdtd import wire
from hdtd.commands.watch import subscription
from hdtd.sockets import tcp_address
from hdtd.supervision import Child, Supervisor
from hdtd.traffic import write_clip
from programs import need, need_namespaces
from roadside import live_camera
from running import HDTD, ONE_WORKER, PATIENCE, alive, camera, daemon, hdtd, until
from scenery import scene
from standin.sitecustomize import CRASHING, RAISING, SLOW, SLOW_SECONDS


@pytest.fixture
def standin(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("standin")), prepend=os.pathsep)


def flicker(folder, name, width=64, rate=10):
    """Return a camera whose every frame differs from the last."""
    rng = np.random.default_rng(0)
    frames = [cv2.resize(rng.integers(0, 256, (4, 4), np.uint8), (width, 64)) for _ in range(rate)]
    write_clip(folder / f"{name}.mp4", frames, rate=rate)
    return camera(f"{name}.mp4", name, loop=True)


def dropped(running, name, reason):
    series = f'hdtd_frames_dropped_total{{camera="{name}",reason="{reason}"}} '
    return float(running.get("/metrics")[1].partition(series)[2].split()[0])


def test_any_child_is_replaced_and_none_outlives_the_hub(tmp_path, standin):
    with daemon(tmp_path, flicker(tmp_path, "gate")) as running:
        for module in ("worker", "capture"):
            for harm in (signal.SIGKILL, signal.SIGSTOP):
                running.wait_for_fresh_frame()
                (victim,) = running.children(f"hdtd.{module}")
                os.kill(victim, harm)
                until(lambda victim=victim: not alive([victim]))
        running.wait_for_fresh_frame()
        metrics, children = running.metrics(), running.children()
        assert metrics["hdtd_worker_restarts_total"] == metrics["hdtd_capture_restarts_total"] == 2
        assert running.log.read_text().count("was stopped by signal") == 2

        running.process.send_signal(signal.SIGSTOP)  # so that it cannot mend what follows
        for child in children:
            os.kill(child, signal.SIGSTOP)
        running.process.kill()

        assert len(children) == 2
        until(lambda: not alive(children))


def test_a_child_that_cannot_be_started_is_tried_again_later(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "gone"))
    child = Child(Supervisor("ipc://hub"), "hdtd.worker", lambda: wire.WorkerOrders(()))

    assert [child.start_if_due(answer_within=1) for _ in range(2)] == [False, False]
    assert caplog.text.count("cannot start hdtd.worker") == 1


def test_cameras_whose_frames_break_workers_are_rested_and_the_rest_go_on(tmp_path, standin):
    widths = {"good": 64, "crashing": CRASHING, "raising": RAISING}
    cameras = "".join(flicker(tmp_path, name, width) for name, width in widths.items())
    with daemon(tmp_path, ONE_WORKER + cameras) as running:
        until(lambda: all(dropped(running, own, "quarantined") for own in ("crashing", "raising")))
        for _ in range(10):
            running.wait_for_fresh_frame("good")

        assert running.metrics()["hdtd_worker_restarts_total"] == 3
        assert dropped(running, "raising", "parser_failed") == 3
    log = running.log.read_text()
    assert "raising: a parser failed: 'ValueError at sitecustomize.py" in log
    assert "crashing: 3 frames in a row killed a worker" in log
    assert "KT482XA" not in log


def test_overload_is_shared_fairly_and_builds_no_queue(tmp_path, standin):
    cameras = flicker(tmp_path, "fast", SLOW, rate=50) + flicker(tmp_path, "calm", SLOW, rate=15)
    with daemon(tmp_path, ONE_WORKER + cameras) as running:
        running.wait_for_fresh_frame("fast")
        running.wait_for_fresh_frame("calm")
        before = {name: running.metrics(name) for name in ("fast", "calm")}
        frames = [running.wait_for_fresh_frame("calm") for _ in range(10)]
        after = {name: running.metrics(name) for name in ("fast", "calm")}
        assert dropped(running, "fast", "overload") > dropped(running, "calm", "overload") > 0

    fast, calm = (
        after[name]["hdtd_frames_parsed_total"] - before[name]["hdtd_frames_parsed_total"]
        for name in after
    )
    assert fast == pytest.approx(calm, rel=0.25)
    # With a queue, these frames would by now be many seconds old.
    assert statistics.median(own["published_at"] - own["captured_at"] for own in frames) < 1
    assert after["calm"]["hdtd_workers_busy_seconds_total"] > (fast + calm) * SLOW_SECONDS


def test_a_blocked_log_and_a_subscriber_that_never_reads_stop_nothing(
    tmp_path, standin, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # an ipc path must be short
    endpoint, config = "ipc://pub", tmp_path / "hdtd.toml"
    ports = f'[publish]\nbind = "{endpoint}"\n[http]\nbind = "127.0.0.1:0"\n'
    config.write_text(ports + flicker(tmp_path, "gate", rate=1000))
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETFL, os.O_NONBLOCK)
    with pytest.raises(BlockingIOError):  # noqa: PT012
        while True:
            os.write(writer, b"full")
    fcntl.fcntl(writer, fcntl.F_SETFL, 0)
    process = subprocess.Popen([*HDTD, "run", config], stderr=writer)
    try:
        with (
            subscription(endpoint, ["frame/"]) as keen,
            keen.context.socket(zmq.SUB) as idle,
        ):
            idle.rcvhwm, idle.linger = 1, 0
            idle.subscribe("")
            idle.connect(endpoint)
            numbers = []
            while len(numbers) < 2500:  # more than the idle one's queue and socket hold
                assert keen.poll(1000 * PATIENCE)
                numbers.append(msgpack.unpackb(keen.recv_multipart()[1])["seq"])
            process.terminate()
            assert process.wait(PATIENCE) == 0
    finally:
        process.kill()
        os.close(reader)
        os.close(writer)

    assert numbers == list(range(numbers[0], numbers[0] + 2500))


def test_a_second_daemon_is_refused_in_one_line_and_state_is_private(tmp_path, standin):
    state = tmp_path / "restored"
    state.mkdir()
    (state / "events.db").touch()
    (state / "events.db").chmod(0o644)
    settings = "[daemon]\nstate_dir = 'restored'\n[privacy]\npseudonymous = true\n"
    with daemon(tmp_path, settings + flicker(tmp_path, "gate")) as running:
        second = hdtd("run", tmp_path / "hdtd.toml")
        running.wait_for_fresh_frame()
        modes = {path.name: path.stat().st_mode & 0o777 for path in state.iterdir()}

        with socket.create_connection(tcp_address(running.endpoint)) as stranger:
            stranger.sendall(b"GET / HTTP/1.0\r\n\r\n")
        running.wait_for_fresh_frame()

    (line,) = second.stderr.splitlines()
    assert (second.returncode, "another daemon keeps its state here" in line) == (1, True)
    assert {"events.db", "events.db-wal", "daemon.lock", "pseudonyms.key"} <= modes.keys()
    assert set(modes.values()) == {0o600}


def test_a_daemon_starts_and_reads_on_a_disk_that_is_full(tmp_path, parser):
    need_namespaces()
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o size=1m none "$0" && echo mounted && exec cat'
    with (
        subprocess.Popen(
            [need("unshare"), "--mount", "sh", "-c", script, disk],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as holder,
        live_camera() as source,
    ):
        assert holder.stdout.readline() == b"mounted\n"
        inside = [need("nsenter"), f"--target={holder.pid}", "--mount"]
        filler = Path(f"/proc/{holder.pid}/root{disk}/filler")
        settings = f"[daemon]\nstate_dir = '{disk}'\n" + camera(source.url)

        def fill():
            with filler.open("ab", 0) as file, pytest.raises(OSError, match="No space"):  # noqa: PT012
                while True:
                    file.write(bytes(4096))

        with daemon(tmp_path, settings, prefix=inside):
            pass
        fill()
        with daemon(tmp_path, settings, prefix=inside) as running:
            running.wait_for("frame")
            fill()
            source.picture = scene("KT-482-XA")
            unstored = running.wait_for("vehicle")
            filler.unlink()
            source.picture = scene("XE-347-LT", centre=(200, 80))
            stored = running.wait_for("vehicle", lambda own: own["text"] == "XE347LT")
            assert running.metrics()["hdtd_store_errors_total"] >= 1

    assert (unstored["text"], unstored["stored"], stored["stored"]) == ("KT482XA", False, True)

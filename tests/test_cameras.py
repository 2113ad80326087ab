"""One daemon with a row of RTSP cameras that misbehave, served by a real mediamtx."""

import base64
import contextlib
import itertools
import os
import re
import signal
import socket
import subprocess
import sys
import traceback
from types import SimpleNamespace
from urllib.parse import quote

import cv2
import numpy as np
import pytest
import zmq

from hdtd import wire
from hdtd.commands.survey import Survey
from hdtd.config import make_config
from hdtd.credentials import with_login
from hdtd.decoding import read_frames
from hdtd.sources import Source, SourceError
from hdtd.uplink import Uplink
from programs import need
from rtsp import PASSWORD, USERNAME, Publisher, Server, encode, free_port
from running import alive, camera, daemon, hdtd, processes, until
from scenery import add_plate, backdrop

RATE, CODECS, WRONG = 5, ("h264", "hevc"), "wr@ng/Xk3mTj"


def parked(codec, size=(320, 240), *, moving=True, plate=140):
    """A parked car's plate, and something that passes above it."""
    still = backdrop(size[::-1])
    add_plate(still, width=plate)
    frames = [cv2.circle(still.copy(), (30 + 25 * n * moving, 20), 12, 255, -1) for n in range(10)]
    return encode(frames, rate=RATE, keyframe_gap=5, codec=codec)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(need("mediamtx"), tmp_path_factory.mktemp("mediamtx")) as own:
        own.start()
        yield own


@pytest.fixture(scope="module")
def site(server, parser, tmp_path_factory):
    """Every camera runs from the start, so that the slow faults' timeouts pass together."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "password").write_text(PASSWORD + "\n")
    (folder / "wrong").write_text(WRONG)
    with contextlib.ExitStack() as stack:
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("CAMERA_PASSWORD", PASSWORD)
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        late = stack.enter_context(Server(need("mediamtx"), folder))
        clips = {codec: parked(codec) for codec in CODECS}
        clips |= dict.fromkeys(("steady", "sparse", "late"), clips["h264"])
        clips["frozen"] = parked("h264", moving=False)
        urls = {name: (late if name == "late" else server).url(name) for name in clips}
        feeds = {name: stack.enter_context(Publisher(urls[name], clips[name])) for name in clips}
        sent = itertools.count()  # no keyframe but the very first
        feeds["sparse"].spoil = lambda packet, at: packet if not next(sent) or at % 5 else None
        urls["wrong"] = urls["steady"]
        urls["silent"] = f"rtsp://127.0.0.1:{silent.getsockname()[1]}/"
        ways = {
            "steady": {"password_file": "password"},
            "hevc": {"password_env": "CAMERA_PASSWORD"},
        }
        ways["wrong"] = {"password_file": "wrong"}
        settings = '[daemon]\nworkers = 1\nstate_dir = "state"\n' + "".join(
            camera(url, name, username=USERNAME, **ways.get(name, {"password": PASSWORD}))
            for name, url in urls.items()
        )
        running = stack.enter_context(daemon(folder, settings))
        yield SimpleNamespace(daemon=running, feeds=feeds, late=late, folder=folder)


def expect(site, kind, name, *, ever=False, **fields):
    """Return a camera's next such message, or with `ever` one that has come already."""

    def fits(message):
        return message["type"] == kind and (fields | {"camera": name}).items() <= message.items()

    earlier = filter(fits, site.daemon.messages if ever else [])
    return next(earlier, None) or site.daemon.wait_for(kind, fits)


def history(site, kind, name):
    return [m for m in site.daemon.messages if (m["type"], m["camera"]) == (kind, name)]


def metric(site, name, series):
    return site.daemon.metrics(name)[f"hdtd_source_{series}"]


def test_a_camera_that_is_absent_at_start_is_picked_up(site):
    expect(site, "status", "late", state="lost", reason="Connection refused")

    site.late.start()

    site.daemon.wait_for_fresh_frame("late")
    assert 1 <= metric(site, "late", "reconnects_total") < 10


@pytest.mark.parametrize("name", [*CODECS, "steady"])
def test_a_plate_is_read_through_a_password_full_of_punctuation(site, name):
    vehicle = expect(site, "vehicle", name, ever=True)

    assert (vehicle["text"], vehicle["replay"]) == ("KT482XA", False)


def test_a_repeated_picture_is_timed(site):
    until(lambda: metric(site, "frozen", "frozen_seconds") > 1.5)
    assert (metric(site, "frozen", "up"), metric(site, "steady", "frozen_seconds")) == (1, 0)

    site.feeds["frozen"].stalled = True  # its timeout passes during the next tests


@pytest.mark.parametrize("codec", CODECS)
def test_timestamps_that_step_back_change_nothing(site, codec):
    site.feeds[codec].shift = -20

    frames = [site.daemon.wait_for_fresh_frame(codec) for _ in range(2)]

    times = [frame["pts"] for frame in history(site, "frame", codec)]
    assert all(0 <= later - earlier < 10 for earlier, later in itertools.pairwise(times))
    assert frames[-1]["published_at"] - frames[-1]["captured_at"] < 10


@pytest.mark.parametrize("codec", CODECS)
def test_a_new_resolution_is_followed_and_a_parked_car_stays_one_vehicle(site, codec):
    vehicle = expect(site, "vehicle", codec, ever=True)

    site.feeds[codec].clip = parked(codec, (640, 360), plate=200)

    expect(site, "frame", codec, width=640, height=360)
    (plate,) = [site.daemon.wait_for_fresh_frame(codec) for _ in range(3)][-1]["plates"]
    assert (plate["track"], plate["box"][2]) == (vehicle["id"], pytest.approx(200, rel=0.1))
    assert metric(site, codec, "reconnects_total") == 0


@pytest.mark.parametrize("codec", CODECS)
def test_damage_is_counted_and_costs_no_connection(site, codec):
    site.feeds[codec].spoil = lambda packet, place: None if place % 5 == 1 else packet

    until(lambda: metric(site, codec, "damaged_frames_total") >= 3)

    site.feeds[codec].spoil = lambda packet, _: packet
    site.daemon.wait_for_fresh_frame(codec)
    assert metric(site, codec, "reconnects_total") == 0


def test_a_camera_that_accepts_and_says_nothing_is_given_up(site):
    expect(site, "status", "silent", ever=True, state="lost", reason="no answer for 8 s")

    assert site.daemon.metrics("silent")["hdtd_capture_restarts_total"] == 0


def test_a_camera_that_drops_comes_back_and_its_parked_car_is_not_new(site):
    site.late.start()
    vehicle = expect(site, "vehicle", "late", ever=True)

    site.late.stop()
    until(lambda: not metric(site, "late", "up"))
    site.late.start()

    (plate,) = [site.daemon.wait_for_fresh_frame("late") for _ in range(3)][-1]["plates"]
    assert plate["track"] == vehicle["id"]


def test_a_stalled_stream_is_lost_and_comes_back(site):
    site.feeds["frozen"].stalled = True
    expect(site, "status", "frozen", ever=True, state="lost", reason="no answer for 8 s")

    site.feeds["frozen"].stalled = False

    site.daemon.wait_for_fresh_frame("frozen")


def test_a_long_wait_for_a_keyframe_is_no_stall(site):
    expect(site, "status", "sparse", ever=True, reason="waiting for an undamaged keyframe")

    site.feeds["sparse"].spoil = lambda packet, _: packet

    site.daemon.wait_for_fresh_frame("sparse")
    assert "lost" not in [status["state"] for status in history(site, "status", "sparse")]
    assert metric(site, "sparse", "reconnects_total") == 0


def test_no_password_shows_anywhere(site):
    running = site.daemon
    pages = [running.get(path) for path in ("/", "/metrics", "/readyz", "/api/status")]
    commands = [line for pid, parent, line in processes() if running.process.pid in (pid, parent)]
    state = [path.read_bytes() for path in (site.folder / "state").rglob("*") if path.is_file()]

    everything = str([running.messages, pages, running.log.read_text(), commands, state])

    assert ([pages[1][0], pages[3][0]], len(commands) > 8, bool(state)) == ([200, 200], True, True)
    assert_private(everything)


@pytest.mark.parametrize("url", ["rtsp://{}/", "http://{}/?user={{username}}&pwd={{password}}"])
def test_no_traceback_shows_a_password(url):
    address = with_login(url.format(f"127.0.0.1:{free_port()}"), USERNAME, PASSWORD)

    with pytest.raises(SourceError, match="Connection refused") as error:
        next(read_frames(Source("stream", address)))

    assert_private("".join(traceback.format_exception(error.value)))


def assert_private(text):
    for password in (PASSWORD, WRONG):
        basic = base64.b64encode(f"{USERNAME}:{password}".encode()).decode()
        # Its last letters survive any encoding or escaping of the punctuation before them.
        for form in (password, quote(password, safe=""), password[-6:], basic[:24]):
            assert form not in text


def test_the_other_cameras_never_noticed(site):
    site.daemon.wait_for_fresh_frame("steady")
    metrics = site.daemon.metrics("steady")

    assert "lost" not in [status["state"] for status in history(site, "status", "steady")]
    assert [vehicle["state"] for vehicle in history(site, "vehicle", "steady")] == ["confirmed"]
    for series in ("source_reconnects", "source_damaged_frames", "capture_restarts"):
        assert metrics[f"hdtd_{series}_total"] == 0


def test_a_refused_password_is_not_tried_again_by_a_new_process_until_it_is_changed(site, server):
    def refusal(message):
        return message["camera"] == "wrong" and "waiting 5 minutes" in (message["reason"] or "")

    site.daemon.wait_for("status", refusal)
    assert site.daemon.metrics("wrong")["hdtd_capture_restarts_total"] == 0
    captures = site.daemon.children("hdtd.capture")

    for pid in captures:
        os.kill(pid, signal.SIGSTOP)

    until(lambda: not alive(captures))
    site.daemon.wait_for_fresh_frame("steady")
    site.daemon.wait_for("status", refusal)
    assert metric(site, "wrong", "reconnects_total") == 0
    assert server.log.read_text().count("closed: authentication failed") == 1

    (site.folder / "wrong").write_text(PASSWORD)
    site.daemon.process.send_signal(signal.SIGHUP)
    site.daemon.wait_for_fresh_frame("wrong")


@pytest.mark.parametrize(
    ("codec", "harm"),
    [("h264", "lose"), ("h264", "cut"), ("h264", "garble"), ("hevc", "lose")],
)
def test_no_damaged_picture_gets_through(server, codec, harm):
    rng = np.random.default_rng(0)
    wall = cv2.resize(rng.integers(0, 255, (60, 120), np.uint8), (640, 240))
    pictures = [np.ascontiguousarray(wall[:, 4 * n :][:, :320]) for n in range(10)]
    harms = {
        "lose": lambda packet: None,
        "cut": lambda packet: packet[: len(packet) // 2],
        "garble": lambda packet: packet[:40] + rng.integers(4, 255, 400, np.uint8).tobytes(),
    }
    url = server.url(f"{codec}-{harm}")
    with Publisher(url, encode(pictures, rate=50, keyframe_gap=10, codec=codec)) as feed:
        feed.spoil = lambda packet, place: harms[harm](packet) if place == 3 else packet
        until(lambda: f"publishing to path '{codec}-{harm}'" in server.log.read_text())
        source = Source("stream", with_login(url, USERNAME, PASSWORD))

        with contextlib.closing(read_frames(source)) as frames:
            seen = [frame.grey for frame in itertools.islice(frames, 7)]

    for index, picture in enumerate(seen):
        assert cv2.absdiff(picture, pictures[index % 3]).mean() < 4


def test_a_cameras_own_certificate_must_be_trusted_or_waived(tmp_path):
    key, certificate = str(tmp_path / "key"), str(tmp_path / "certificate")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=a -addext subjectAltName=DNS:localhost"
    command = [need("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    port = free_port()
    tls = {"rtspEncryption": "optional", "rtspServerKey": key, "rtspServerCert": certificate}

    def width(**settings):
        settings |= {"source": f"rtsps://localhost:{port}/a", "username": USERNAME}
        own = make_config({"cameras": {"a": settings | {"password": PASSWORD}}}).cameras["a"]
        return next(read_frames(own.feed)).original.width

    with (
        Server(need("mediamtx"), tmp_path, rtspsAddress=f"127.0.0.1:{port}", **tls) as server,
        Publisher(server.url("a"), encode([backdrop()], rate=25, keyframe_gap=1)),
    ):
        server.start()
        until(lambda: "is publishing" in server.log.read_text())

        with pytest.raises(SourceError, match="set ca_file or verify_tls"):
            width()
        assert width(ca_file=certificate) == width(verify_tls=False) == 640


def test_check_reports_and_advises_and_keeps_the_password(server, parser, tmp_path):
    with Publisher(server.url("far"), parked("hevc", plate=80)):
        until(lambda: "publishing to path 'far'" in server.log.read_text())
        (tmp_path / "c.toml").write_text(
            "".join(
                camera(server.url(path), name, username=USERNAME, password=password)
                for name, path, password in [
                    ("far", "far", PASSWORD),
                    ("typo", "near", PASSWORD),
                    ("wrong", "far", WRONG),
                ]
            )
        )

        result = hdtd("check", tmp_path / "c.toml", "--seconds", 1.1)

    _, summary, zoom, rate = result.stdout.splitlines()
    figures = r"far: ok, 320x240 at 5 frames/s, keyframes 1 s apart, plates (\d+)( to \d+)? pixels"
    assert int(re.match(figures, summary)[1]) == pytest.approx(80, abs=5)
    assert ("zoom in by 1." in zoom, "set 10 to 25 frames/s" in rate) == (True, True)
    assert (result.returncode, result.stderr.splitlines()) == (
        1,
        [
            "hdtd: typo: the camera has no stream at that path",
            "hdtd: wrong: the camera refused the user name or password",
        ],
    )
    assert_private(result.stdout)


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({}, None),
        ({"keyframes": [0.0]}, "interval to 50 frames"),
        ({"keyframes": [0.0], "live": False}, None),
        ({"plate_widths": []}, "with a vehicle in view"),
        ({"plate_widths": None, "frames": 26}, None),
        ({"size": (3840, 2160)}, "costly to decode"),
        ({"frames": 100, "damaged": 26}, "26 frames were lost"),
    ],
)
def test_advice_is_given_only_where_it_is_due(change, advice):
    good = {"live": True, "size": (1920, 1080), "frames": 126, "seconds": 5.0}
    good |= {"keyframes": [0.0, 2.0, 4.0], "plate_widths": [70.0, 120.0]}

    lines = Survey(**good | change).advice()

    assert [advice in line for line in lines] == [True] * bool(advice)


def test_capture_imports_nothing_heavy():
    listing = [sys.executable, "-c", "import sys, hdtd.capture; print(*sys.modules)"]

    loaded = set(subprocess.check_output(listing, text=True).split())

    assert loaded & {"av", "pydantic", "PIL", "aiohttp", "sqlite3", "typer"} == {"av"}


def test_the_pulse_stops_when_capture_is_stuck():
    with zmq.Context() as context, context.socket(zmq.PAIR) as hub, context.socket(zmq.PAIR) as own:
        hub.bind("inproc://hub")
        own.connect("inproc://hub")
        uplink = Uplink(own, None)

        uplink.vouch(60)
        assert hub.poll(30_000)
        assert wire.decode(hub.recv()) == wire.Pulse()
        uplink.vouch(0)

        assert sum(bool(hub.poll(700) and hub.recv()) for _ in range(2)) < 2

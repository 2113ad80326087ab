"""A gate, with the real daemon on a live camera."""

import json
import signal
import time
import urllib.request

import cv2
import numpy as np
import pytest

from hdtd.events.store import Store
from hdtd.traffic import write_clip
from roadside import live_camera, webhook
from running import DIRECT, camera, daemon, hdtd, json_lines, until
from scenery import backdrop, scene

pytestmark = pytest.mark.usefixtures("parser")

GATE = """
[cameras.gate.zones.lane]
polygon = [[0, 0], [1, 0], [1, 1], [0, 1]]
[cameras.gate.zones.barrier]
polygon = [[0, 0.6], [1, 0.6], [1, 1], [0, 1]]
[cameras.gate.lines.kerb]
points = [[0, 0.45], [1, 0.45]]
[cameras.gate.access]
lists = "staff"
zone = "barrier"
direction = "in"
[lists.staff]
file = "staff.csv"
"""


def hook(receiver):
    return f"[webhooks.a]\nurl = '{receiver.url}'\nsecret = '12345678'\n"


def drive(source, running, text, ys):
    for y in ys:
        source.picture = scene(text, centre=(320, y))
        running.wait_for_fresh_frame()
        running.wait_for_fresh_frame()


def linger(running, seconds):
    end = time.time() + seconds
    running.wait_for("frame", lambda frame: frame["captured_at"] > end)


def test_a_car_added_at_the_barrier_gets_access_once_through_reconnection_and_restart(tmp_path):
    staff = tmp_path / "staff.csv"
    staff.write_text("plate,name\nKT482XB,One character off\n")
    with live_camera() as source:
        with daemon(tmp_path, camera(source.url) + GATE) as running:
            drive(source, running, "KT-482-XA", range(90, 290, 30))
            linger(running, 0.5)
            assert running.events() == ["confirmed"]
            staff.write_text("no headings")
            until(lambda: running.metrics()["hdtd_list_ok"] == 0)
            assert running.metrics()["hdtd_list_entries"] == 1
            staff.write_text("Plate;Name\nkt 482 xa;Baker\n")
            access = running.wait_for("access")

            parked, source.picture = source.picture, None
            running.wait_for("status", lambda status: status["state"] == "lost")
            source.picture = parked
            linger(running, 1.5)
            first = next(own for own in running.messages if own["type"] == "vehicle")
            snapshot = DIRECT.open(running.url + first["snapshot"]).read()
            assert running.metrics()["hdtd_crossings_total"] == 1
            assert running.events() == ["confirmed", "access"]
        with daemon(tmp_path, camera(source.url) + GATE) as again:
            frame = again.wait_for("frame", lambda frame: frame["plates"])
            linger(again, 1)
            assert (again.events(), frame["plates"][0]["track"]) == ([], first["id"])
            source.coming = [scene(centre=(x, 270)) for x in range(340, 740, 20)]
            ended = again.wait_for("vehicle")

    assert (access["vehicle"], access["list"], access["name"]) == (first["id"], "staff", "Baker")
    assert access["expires_at"] - access["published_at"] == pytest.approx(9.5, abs=0.5)
    assert cv2.imdecode(np.frombuffer(snapshot, np.uint8), 0).shape[1] > 140
    assert (ended["state"], ended["id"], ended["first_seen"]) == (
        "ended",
        first["id"],
        first["first_seen"],
    )
    assert ended["match"] == {"list": "staff", "name": "Baker"}
    assert "KT482X" not in running.log.read_text()


def test_a_listed_car_going_the_other_way_gets_no_access(tmp_path):
    (tmp_path / "staff.csv").write_text("plate\nKT482XA\n")
    with live_camera() as source, daemon(tmp_path, camera(source.url) + GATE) as running:
        drive(source, running, "KT-482-XA", range(270, 60, -30))

    assert running.events() == ["confirmed"]


def test_the_pseudonymous_mode_shows_no_plate_name_or_picture_anywhere(tmp_path):
    (tmp_path / "staff.csv").write_text("plate,name\nKT482XA,Baker\n")
    with live_camera() as source, webhook() as receiver:
        settings = "[privacy]\npseudonymous = true\n" + hook(receiver)
        settings += camera(source.url) + GATE
        with (
            daemon(tmp_path, settings) as running,
            DIRECT.open(running.url + "/api/stream?previews=1") as stream,
        ):
            drive(source, running, "KT-482-XA", range(90, 290, 30))
            until(lambda: len(receiver.taken) == 2)
            sent = b"".join(iter(stream.readline, b"event: access\n"))
            pages = [
                running.get(path)[1]
                for path in (
                    "/api/events",
                    "/api/status",
                    "/metrics",
                    "/api/vehicles?plate=kt482xa",
                )
            ]
        with daemon(tmp_path, settings) as again:
            again.wait_for("frame", lambda frame: frame["plates"])
            linger(again, 0.7)
    found = hdtd(
        "events", "--config", tmp_path / "hdtd.toml", "--plate", "KT 482 XA", "--csv"
    ).stdout
    keyless = hdtd("events", "--erase", "KT482XA")

    files = [
        path.read_bytes()
        for path in tmp_path.rglob("*")
        if path.is_file() and path.name != "staff.csv"
    ]
    outputs = b"".join(
        [sent, *files, repr([running.messages, receiver.taken, pages, found]).encode()]
    )
    assert [word for word in (b"KT482", b"Baker", b"JFIF", b"preview\n") if word in outputs] == []
    assert (len(json.loads(pages[-1])["events"]), len(found.splitlines()), again.events()) == (
        1,
        3,
        [],
    )
    assert (keyless.returncode, "pseudonymous" in keyless.stderr) == (2, True)


def test_after_kill_9_what_was_published_is_in_the_store_and_reaches_the_webhook(tmp_path, clip):
    with webhook() as receiver:
        receiver.status = 500
        settings = f"[daemon]\nstate_dir = 'kept'\n{hook(receiver)}replay = true\n"
        with daemon(
            tmp_path, settings + "".join(camera(clip, f"c{n}", loop=True) for n in range(3))
        ) as running:
            for _ in range(3):
                running.wait_for("vehicle")
            running.process.send_signal(signal.SIGKILL)
        published = [own for own in running.messages if own["type"] == "vehicle"]
        assert Store(tmp_path / "kept").after(0, len(published)) == published
        receiver.status = 200
        with (
            live_camera() as source,
            daemon(tmp_path, settings + camera(source.url, "c0")) as again,
        ):
            until(lambda: len(receiver.taken) >= len(published))
            first, rest = (
                json.loads(again.get(f"/api/events?{query}")[1])
                for query in ("limit=1", f"after={published[0]['event_id']}")
            )

    assert receiver.events()[: len(published)] == published
    assert first == {
        "events": published[:1],
        "cursor": published[0]["event_id"],
        "more": True,
        "gap": False,
    }
    assert rest["events"][:2] == published[1:3]


def test_the_api_refuses_other_hosts_and_bad_queries_and_tells_of_a_gap(tmp_path):
    store = Store(tmp_path / "kept")
    store.add([], 0, (5, 9))
    with (
        live_camera() as source,
        daemon(tmp_path, "[daemon]\nstate_dir = 'kept'\n" + camera(source.url)) as running,
    ):
        pages = [json.loads(running.get(f"/api/events?after={cursor}")[1]) for cursor in (3, 9)]
        refusals = [
            running.get(path)[0]
            for path in ("/api/events?after=x", "/api/vehicles?plate=%25", "/api/snapshots/1.jpg")
        ]
        with pytest.raises(urllib.error.HTTPError, match="403"):
            DIRECT.open(
                urllib.request.Request(
                    running.url + "/api/events", headers={"Host": "rebound.example"}
                )
            )

    assert [(page["gap"], page["cursor"]) for page in pages] == [(True, 9), (False, 9)]
    assert refusals == [400, 400, 404]


@pytest.mark.parametrize(
    ("polygon", "directions"),
    [("[[0,0],[1,0],[1,1],[0,1]]", ["in"]), ("[[0,0],[0.1,0],[0,0.1]]", [])],
)
def test_parse_takes_a_cameras_zones_and_lines(tmp_path, polygon, directions):
    write_clip(
        tmp_path / "a.mp4", [backdrop()] + [scene(centre=(320, y)) for y in range(90, 290, 20)]
    )
    drawn = f"zones.a.polygon = {polygon}\nlines.b.points = [[0, 0.5], [1, 0.5]]\n"
    (tmp_path / "hdtd.toml").write_text(camera("a.mp4", patterns="@@###@@") + drawn)

    messages = json_lines(
        hdtd("parse", tmp_path / "a.mp4", "--config", tmp_path / "hdtd.toml").stdout
    )

    ended = [own for own in messages if own.get("state") == "ended"]
    assert [(own["direction"], own["format"]) for own in ended] == [
        (way, "@@###@@") for way in directions
    ]

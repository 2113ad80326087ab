"""The store, the journal before it, the sinks behind it, and `hdtd events`. No camera is needed."""

import contextlib
import csv
import hmac
import io
import json
import math
import sqlite3
import time

import pytest

from hdtcore import Update, Vehicle
from hdtcore.results import Presence
from hdtd.config import make_config
from hdtd.errors import CommandError, UsageError
from hdtd.events import journal, passages
from hdtd.events.lists import Lists
from hdtd.events.office import Office, OpenVehicle
from hdtd.events.store import Query, Record, Store
from hdtd.messages import Reporter
from hdtd.metrics import CameraMetrics, Metrics
from roadside import Broker, webhook
from running import PATIENCE, hdtd, json_lines, until

SECRET = "a secret of some length"


class Site:
    """An office, given vehicles as a camera's lane would give them."""

    def __init__(self, folder, name="local", **settings):
        cameras = {"gate": {"source": "http://camera.example/"}}
        settings = {"daemon": {"state_dir": folder, "site": name}, "cameras": cameras, **settings}
        self.published, self.metrics = [], Metrics()
        self.office = Office(
            make_config(settings), lambda _, own: self.published.append(own), self.metrics
        )
        self.reporter = Reporter("gate", self.office.publish, replay=False)
        self._next = self.office.first_tracks["gate"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.office.__exit__()

    def see(self, text, *, final=None, name=None, ago=0):
        now, match = time.time() - ago, name and {"list": "staff", "name": name}
        for state, own in (("confirmed", text), ("ended", final or text)):
            event = Vehicle(self._next, state, own, 0.99, now, now, 3)
            self.reporter.vehicle(event, match=match, crop=f"picture of {text}".encode())
        self._next += 1

    def grant(self, seconds=10):
        self.reporter.send(
            "access", vehicle=1, text="AB1", list="staff", name="", expires_at=time.time() + seconds
        )

    def metric(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"hdtd_{name}", labels)


def hook(receiver, **settings):
    return {"webhooks": {"barrier": {"url": receiver.url, "secret": SECRET, **settings}}}


def all_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_an_event_is_stored_before_it_is_published_and_no_id_is_used_again(tmp_path):
    ids = []
    for _ in range(2):
        with Site(tmp_path) as site:
            site.see("AB123CD")
            until(lambda: len(site.published) == 2)
            assert Store(tmp_path).after(ids[-1][0] if ids else 0, 9) == json.loads(
                json.dumps(site.published)
            )
        ids += [(event["event_id"], event["id"]) for event in site.published]

    assert sorted(set(ids)) == ids
    assert [vehicle for _, vehicle in ids] == [1, 1, 2, 2]
    assert (tmp_path / "events.db").stat().st_mode & 0o077 == 0


def test_a_second_daemon_and_a_later_format_are_refused(tmp_path):
    with Site(tmp_path), pytest.raises(CommandError, match="another daemon"):
        Site(tmp_path)
    sqlite3.connect(tmp_path / "events.db").execute("PRAGMA user_version = 2")
    with pytest.raises(CommandError, match="format 2"):
        Store(tmp_path)


@pytest.mark.parametrize("fault", ["full", "hanging"])
def test_events_go_out_unstored_while_the_store_cannot_write(tmp_path, fault):
    with webhook() as receiver, Site(tmp_path, **hook(receiver)) as site:
        other = sqlite3.connect(tmp_path / "events.db")
        refuse = "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'full'); END"
        other.execute(refuse if fault == "full" else "BEGIN IMMEDIATE")
        site.see("LOST1")
        until(lambda: site.office.turn() or len(site.published) == 2)
        other.execute("DROP TRIGGER full" if fault == "full" else "ROLLBACK")
        site.see("KEPT1")
        until(lambda: len(receiver.taken) == 4)

    assert [event["stored"] for event in site.published] == [False, False, True, True]
    assert site.metric("events_unstored_total") == 2
    assert bool(Store(tmp_path).last_lost(0, math.inf)) == (fault == "full")


def test_a_disk_that_hangs_for_long_costs_the_oldest_events_not_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("hdtd.events.journal._MOST_UNSTORED", 4)
    with Site(tmp_path) as site:
        other = sqlite3.connect(tmp_path / "events.db")
        other.execute("BEGIN IMMEDIATE")
        site.see("FIRST1")
        until(lambda: site.office.turn() or len(site.published) == 2)
        for text in ("LOST1", "KEPT1", "KEPT2"):
            site.see(text)
        other.execute("ROLLBACK")
        until(lambda: len(site.published) == 8)

    store, lost = Store(tmp_path), [own for own in site.published if own["text"] == "LOST1"]
    assert {own["text"] for own in store.after(0, 9)} - {"FIRST1"} == {"KEPT1", "KEPT2"}
    assert store.last_lost(0, math.inf) == lost[-1]["event_id"]
    assert not any(own["stored"] for own in lost)


def fill(store, count):
    message = {
        "type": "vehicle",
        "state": "ended",
        "camera": "gate",
        "published_at": 0,
        "text": "A",
    }
    for number in range(1, count + 1):
        record = Record(message | {"event_id": number, "id": number}, number, bytes(20_000))
        store.add([record], clock=number, gap=None)


def test_crops_are_evicted_before_events_and_old_events_leave_a_gap(tmp_path):
    store = Store(tmp_path)
    fill(store, 100)

    while store.evict(0, 1e6):
        pass
    assert (store.count_after(0), store.crop(1), bool(store.crop(100))) == (100, None, True)
    assert store.size() <= 1e6
    assert store.last_lost(0, math.inf) == 0

    store.evict(30.5, math.inf)
    assert [store.last_lost(cursor, math.inf) for cursor in (0, 29, 30)] == [30, 30, 0]
    assert store.count_after(0) == 70


def test_a_step_of_the_clock_neither_purges_events_nor_revives_access(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "_TIDY_SECONDS", 0.01)
    now = time.time()
    with Site(tmp_path) as site:
        site.grant(0.3)
        until(lambda: site.published)
        for step in (4e8, -4e8):
            monkeypatch.setattr(time, "time", lambda step=step: now + step)
            time.sleep(0.2)

        assert site.office.seconds_left(site.published[0]) < 0
    assert Store(tmp_path).count_after(0) == 1


def test_a_webhook_gets_signed_events_in_order_through_an_outage_and_a_restart(tmp_path):
    with Site(tmp_path) as site:
        site.see("BEFORE1")
    with webhook() as receiver:
        receiver.status = 500
        with Site(tmp_path, **hook(receiver)) as site:
            site.see("FIRST1")
            site.grant()
            until(
                lambda: (
                    receiver.tries > 1 and site.metric("sink_backlog", sink="webhooks.barrier") == 3
                )
            )
        receiver.status = 200
        with Site(tmp_path, **hook(receiver)) as site:
            site.see("SECOND2")
            site.grant()
            until(lambda: len(receiver.taken) == 5)

    assert [event["text"] for event in receiver.events()] == ["FIRST1"] * 2 + ["SECOND2"] * 2 + [
        "AB1"
    ]
    for headers, body in receiver.taken:
        signed = headers["Hdtd-Timestamp"].encode() + b"." + body
        assert (
            headers["Hdtd-Signature"]
            == "sha256=" + hmac.digest(SECRET.encode(), signed, "sha256").hex()
        )
        assert headers["Idempotency-Key"] == str(json.loads(body)["event_id"])


def test_only_a_sink_that_missed_a_waiting_cars_access_gets_another(tmp_path, monkeypatch):
    monkeypatch.setattr(passages, "ACCESS_SECONDS", 0.5)
    (tmp_path / "staff.csv").write_text("plate\nAB1\n")
    gate = {"source": "http://camera.example/", "access": {"lists": "staff"}}
    settings = {"cameras": {"gate": gate}, "lists": {"staff": {"file": tmp_path / "staff.csv"}}}
    waiting = Update([], [], present=[Presence(1, "AB1", frozenset(["AB1"]), (), None)])
    with webhook() as receiver, webhook() as sound:
        hooks = hook(receiver, events=["access"])
        hooks["webhooks"]["sound"] = {"url": sound.url, "secret": SECRET, "events": ["access"]}
        with Site(tmp_path, **hooks, **settings) as site:
            camera, metrics = (
                make_config(settings).cameras["gate"],
                CameraMetrics(site.metrics, "gate"),
            )
            lane = passages.Passages("gate", camera, None, site.office, site.reporter, metrics)
            lane.report([Vehicle(1, "confirmed", "AB1", 0.99, 0, 0, 3)])

            receiver.status = 500
            until(lambda: lane.take(waiting, 0) or site.metric("access_total", camera="gate") == 2)
            monkeypatch.setattr(passages, "ACCESS_SECONDS", PATIENCE)
            receiver.status = 200
            until(lambda: lane.take(waiting, 0) or receiver.taken)
            lane.take(waiting, 0)

    assert [event["only_for"] for event in receiver.events()] == [["webhooks.barrier"]]
    assert len(sound.taken) == [event["type"] for event in site.published].count("access") == 1


@pytest.mark.parametrize(("minutes", "granted"), [(9, True), (11, False)])
def test_a_sink_that_is_back_after_long_does_not_open_for_a_parked_car(minutes, granted):
    first = int(1e6 * (time.time() - 60 * minutes))

    assert OpenVehicle({}, first, {"mqtt"}).may_be_granted == granted


def test_a_vehicle_ends_if_its_camera_is_gone_from_the_next_run(tmp_path):
    with Site(tmp_path) as site:
        site.reporter.vehicle(Vehicle(1, "confirmed", "AB1", 0.99, 0, 0, 3))
    runs = []
    for _ in range(2):
        with Site(tmp_path, cameras={"yard": {"source": "http://camera.example/"}}) as site:
            runs.append(site.published)

    (ended,), later = runs
    assert (ended["camera"], ended["state"], ended["text"], later) == ("gate", "ended", "AB1", [])


def test_events_that_were_evicted_before_a_sink_took_them_are_reported(tmp_path, caplog):
    with webhook() as receiver:
        receiver.status = 500
        with Site(tmp_path, **hook(receiver)) as site:
            site.see("LOST1")
            until(lambda: receiver.tries)
        last, store = site.published[-1]["event_id"], Store(tmp_path)
        store.evict(math.inf, math.inf)
        store.close()
        receiver.status = 200
        with Site(tmp_path, **hook(receiver)) as site:
            site.see("KEPT2")
            until(lambda: len(receiver.taken) == 2)

    assert caplog.text.count(f"webhooks.barrier: events up to {last} left the store unsent") == 1


def test_a_webhook_gets_no_late_access_no_replay_and_is_not_followed_elsewhere(tmp_path):
    with (
        webhook() as receiver,
        Site(tmp_path, **hook(receiver, events=["access", "ended"])) as site,
    ):
        receiver.status = 307
        site.grant(0.2)
        until(
            lambda: site.metric("sink_deliveries_total", sink="webhooks.barrier", outcome="expired")
        )
        assert receiver.tries == 1
        receiver.status = 200
        site.reporter, live = Reporter("gate", site.office.publish, replay=True), site.reporter
        site.see("FILM1")
        site.reporter = live
        site.see("LIVE1")
        until(lambda: receiver.taken)

    assert [(event["state"], event["text"]) for event in receiver.events()] == [("ended", "LIVE1")]


def test_a_broker_gets_every_event_through_an_outage_and_never_retains_one(tmp_path):
    broker = Broker(tmp_path)
    with contextlib.ExitStack() as stack:
        with broker:
            events = broker.listen("hdtd/local/+/gate")
            site = stack.enter_context(
                Site(tmp_path / "state", mqtt={"host": "127.0.0.1", "port": broker.port})
            )
            site.see("FIRST1")
            until(lambda: len(events) == 2)
        site.see("SECOND2")
        site.grant(0.1)
        until(lambda: site.office.couriers[0].fault)
        with broker:
            site.grant()
            until(lambda: len({own.payload for own in events}) == 5)
            everything = broker.listen("#")
            until(lambda: len(everything) == 3)
            broker.publish("homeassistant/status", "online")
            until(lambda: len(everything) == 7)
            stack.close()
            until(lambda: everything[-1].payload == b"offline")

    kinds = [
        json.loads(payload)["event_type"]
        for payload in dict.fromkeys(own.payload for own in events)
    ]
    assert kinds == ["confirmed", "ended", "confirmed", "ended", "access"]
    retained = {own.topic: own.payload for own in everything if own.retain}
    entity = json.loads(retained.pop("homeassistant/event/hdtd_local/gate_vehicle/config"))
    assert (entity["state_topic"], retained.pop(entity["availability_topic"])) == (
        "hdtd/local/vehicle/gate",
        b"online",
    )
    assert list(retained) == ["homeassistant/binary_sensor/hdtd_local/gate_status/config"]


@pytest.mark.parametrize("same_key", [True, False])
def test_two_sites_measure_travel_time_by_pseudonyms(tmp_path, same_key):
    for name, key in (("north", SECRET), ("south", SECRET if same_key else SECRET[::-1])):
        (tmp_path / f"{name}.key").write_text(key)

    def site(name, **settings):
        privacy = {"pseudonymous": True, "key_file": tmp_path / f"{name}.key"}
        mqtt = {"host": "127.0.0.1", "port": broker.port}
        return Site(tmp_path / name, name, mqtt=mqtt, privacy=privacy, **settings)

    def latest():
        south.office.links.report(at_once=True)
        return [own for own in south.published if own["type"] == "travel"][-1]

    with (
        Broker(tmp_path) as broker,
        site("south", links={"road": {"from": "north/gate", "to": "gate"}}) as south,
    ):
        heard = broker.listen("hdtd/#")
        until(lambda: heard)
        with site("north") as north:
            for text in ("AB1CD", "EF2GH", "JK3LM"):
                north.see(text, ago=90)
                south.see(text)
            until(lambda: latest()["samples"] == 3 or latest()["key_mismatch"])

    assert latest()["median_seconds"] == (pytest.approx(90, abs=1) if same_key else None)
    assert south.metric("travel_key_mismatch", link="road") == (not same_key)
    assert b"AB1CD" not in b"".join(own.payload for own in heard) + all_bytes(tmp_path)


def test_home_assistant_hears_of_the_cameras_that_a_reload_adds_and_removes(tmp_path):
    topic = "homeassistant/binary_sensor/hdtd_local/{}_status/config"
    reloaded = make_config({"cameras": {"yard": {"source": "http://camera.example/"}}})
    with Broker(tmp_path) as broker:
        heard = broker.listen(topic.replace("{}_status", "+"))
        with Site(tmp_path / "state", mqtt={"host": "127.0.0.1", "port": broker.port}) as site:
            until(lambda: heard)
            site.office.adopt(reloaded, Lists({}, site.metrics))
            until(lambda: len(heard) == 3)

    assert [(own.topic, bool(own.payload)) for own in heard] == [
        (topic.format("gate"), True),
        (topic.format("gate"), False),
        (topic.format("yard"), True),
    ]


def test_journeys_from_another_site_survive_a_restart_unless_they_are_erased(tmp_path):
    settings = {"links": {"road": {"from": "north/gate", "to": "gate"}}}
    texts = ("AB1CD", "EF2OH", "JK3LM", "GQNE123")
    with Broker(tmp_path) as broker:
        settings["mqtt"] = {"host": "127.0.0.1", "port": broker.port}
        with Site(tmp_path / "south", "south", **settings) as south:
            for text, ago in [*((text, 90) for text in texts), ("LONGAG0", 9000)]:
                event = {"state": "confirmed", "text": text, "last_seen": time.time() - ago}
                south.office.links.hear("north/gate", json.dumps(event).encode())
        Store(tmp_path / "south").erase("GQNE123")
        assert b"GQNE" not in all_bytes(tmp_path / "south")
        assert len(Store(tmp_path / "south").sightings()) == 3

        with Site(tmp_path / "south", "south", **settings) as south:
            for text in texts:
                south.see(text)

    travel = [own for own in south.published if own["type"] == "travel"][-1]
    assert (travel["samples"], travel["median_seconds"]) == (3, pytest.approx(90, abs=30))


def test_a_hanging_disk_delays_a_cameras_farewell_but_not_the_hub(tmp_path):
    with Site(tmp_path) as site:
        other = sqlite3.connect(tmp_path / "events.db")
        other.execute("BEGIN IMMEDIATE")
        site.see("LAST1")
        site.reporter.status("ended", None)
        assert site.published == []
        other.execute("ROLLBACK")
        until(lambda: site.office.turn() or len(site.published) == 3)

    assert [own["type"] for own in site.published] == ["vehicle", "vehicle", "status"]


def test_a_store_in_clear_is_not_served_as_pseudonymous(tmp_path):
    with Site(tmp_path) as site:
        site.see("AB123CD")
    with pytest.raises(UsageError, match="in clear"):
        Site(tmp_path, privacy={"pseudonymous": True})


def test_events_are_searched_and_exported_as_text(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    with Site(tmp_path) as site:
        site.see("AB0123", ago=7300)
        site.see("0012E5", name='=HYPERLINK("x")')
        site.see("MAY23")

    def find(*options):
        result = hdtd("events", "--state-dir", tmp_path, "--kind", "ended", *options)
        return result.stdout

    assert [event["text"] for event in json_lines(find("--plate", "bo-1"))] == ["AB0123"]
    rows = list(csv.DictReader(io.StringIO(find("--since", "2h", "--csv").lstrip("\ufeff"))))
    assert [(row["plate"], row["name"]) for row in rows] == [
        ("'MAY23", ""),
        ("'0012E5", '\'=HYPERLINK("x")'),
    ]


def test_an_erased_plate_is_in_no_file_though_the_daemon_runs(tmp_path):
    with Site(tmp_path) as site:
        for index in range(300):
            site.see(f"CAR{index}")
            if index == 150:
                site.see("GQNE123", final="GQNE128")
        until(lambda: len(site.published) == 602)
        assert b"GQNE" in all_bytes(tmp_path)

        result = hdtd("events", "--state-dir", tmp_path, "--erase", "gqne-128")

        assert result.stdout == "2 events erased\n"
        assert b"GQNE" not in all_bytes(tmp_path)
    assert len(list(Store(tmp_path).search(Query()))) == 600


def test_a_vehicle_erased_while_in_view_is_not_stored_again_as_it_leaves(tmp_path):
    with webhook() as receiver, Site(tmp_path, **hook(receiver)) as site:
        site.reporter.vehicle(Vehicle(1, "confirmed", "GQNE123", 0.99, 0, 0, 3), crop=b"GQNE")
        until(lambda: receiver.taken)
        assert Store(tmp_path).erase("GQNE123") == 1

        site.reporter.vehicle(Vehicle(1, "ended", "GQNE123", 0.99, 0, 0, 3), crop=b"GQNE")
        until(lambda: len(receiver.taken) == 2)

    assert b"GQNE" not in all_bytes(tmp_path)
    assert [(own["stored"], own["snapshot"]) for own in receiver.events()[1:]] == [(False, None)]
    assert site.metric("events_unstored_total") == 0


def test_no_crop_outlives_an_erasure_because_its_first_event_was_evicted(tmp_path):
    with Site(tmp_path) as site:
        site.reporter.vehicle(Vehicle(1, "confirmed", "GQNE123", 0.99, 0, 0, 3), crop=b"GQNE")
        until(lambda: site.published)
        Store(tmp_path).evict(math.inf, math.inf)
        site.reporter.vehicle(Vehicle(1, "ended", "GQNE123", 0.99, 0, 0, 3), crop=b"GQNE")

    assert Store(tmp_path).erase("GQNE123") == 1
    assert b"GQNE" not in all_bytes(tmp_path)


def test_an_event_that_the_broker_forbids_is_kept_until_it_is_allowed(tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("topic read #\ntopic write homeassistant/#\ntopic write +/+/availability\n")
    broker = Broker(tmp_path, f"acl_file {rules}\n")
    with Site(tmp_path / "state", mqtt={"host": "127.0.0.1", "port": broker.port}) as site:
        with broker:
            events = broker.listen("hdtd/local/vehicle/gate")
            site.see("FIRST1")
            until(lambda: "Not authorized" in site.office.couriers[0].fault)
        rules.write_text("topic readwrite #\n")
        with broker:
            until(lambda: len(events) == 2)

    assert [json.loads(own.payload)["state"] for own in events] == ["confirmed", "ended"]


def test_sites_share_a_key_however_their_editors_save_it(tmp_path):
    ids = set()
    for encoding, ending in (("ascii", ""), ("utf-8-sig", "\r\n")):
        (tmp_path / "key").write_bytes(f"{SECRET}{ending}".encode(encoding))
        with Site(tmp_path, privacy={"pseudonymous": True, "key_file": tmp_path / "key"}) as site:
            ids.add(site.office.pseudonyms.key_id)

    assert len(ids) == 1

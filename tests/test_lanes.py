"""The hub's queue for one camera."""

import time
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdtd import wire
from hdtd.config import make_config
from hdtd.events.lists import Lists
from hdtd.lanes import Lane
from hdtd.metrics import CameraMetrics, Metrics
from scenery import read

CAMERA = make_config({"cameras": {"a": {"source": __file__}}}).cameras["a"]


class Bench:
    def __init__(self):
        self.messages, self.metrics, self.index = [], Metrics(), 0
        office = SimpleNamespace(
            publish=lambda _, message: self.messages.append(message),
            first_tracks={"a": 1},
            open_vehicles={"a": {}},
            abandon=lambda *_: None,
            pseudonyms=None,
            lists=Lists({}, self.metrics),
        )
        self.lane = Lane("a", CAMERA, {}, office, print, CameraMetrics(self.metrics, "a"))

    def capture(self, changes):
        stamp = wire.Stamp(self.index, self.index / 10, 1000 + self.index / 10, 1920, 1080)
        self.lane.receive_frame(
            wire.Captured(stamp, 0.0, changes), None if changes is None else self.index
        )
        self.index += 1

    def finish(self, *reads):
        self.lane.finish_job(wire.Parsed({"plates": list(reads)}, {}))

    def count(self, name):
        samples = [
            sample for family in self.metrics.registry.collect() for sample in family.samples
        ]
        return sum(sample.value for sample in samples if sample.name == f"hdtd_frames_{name}")


def test_the_newest_frame_wins_and_inherits_the_changes_it_replaced():
    bench = Bench()
    bench.capture(())
    bench.lane.take_job()
    bench.capture(((100, 100, 10, 10),))
    bench.capture(((900, 900, 10, 10),))
    assert not bench.lane.has_job
    bench.finish()

    job, pixels = bench.lane.take_job()

    assert pixels == 2
    assert sorted(job.hints["plates"].regions) == [(52, 52, 106, 106), (852, 852, 106, 106)]
    assert bench.count("dropped_total") == 1


def test_a_tick_waits_for_the_frame_before_it_and_repeats_its_results():
    bench = Bench()
    bench.capture(())
    bench.lane.take_job()
    bench.capture(None)
    assert bench.messages == []

    bench.finish(read("AB123CD"))

    assert [(m["frame"], m["plates"][0]["text"]) for m in bench.messages] == [
        (0, "AB123CD"),
        (1, "AB123CD"),
    ]


def test_each_loop_of_a_file_ends_its_tracks():
    bench = Bench()
    for index in (0, 1, 0, 1):
        bench.index = index
        bench.capture(())
        bench.lane.take_job()
        bench.finish(read("AB123CD"))

    vehicles = [message for message in bench.messages if message["type"] == "vehicle"]

    assert [(v["state"], v["id"]) for v in vehicles] == [
        ("confirmed", 1),
        ("ended", 1),
        ("confirmed", 2),
    ]
    assert vehicles[1]["last_seen"] == pytest.approx(1000.1)


@given(st.lists(st.sampled_from(["frame", "tick", "take", "finish", "die", "lost"]), max_size=40))
def test_counts_balance_and_frames_keep_their_order_whatever_happens(steps):
    bench, busy = Bench(), False
    for step in steps:
        if step in ("frame", "tick"):
            bench.capture(() if step == "frame" else None)
        elif step == "lost":
            bench.lane.receive_state(wire.SourceState("lost", "why"))
        elif step == "take" and bench.lane.has_job:
            busy = bool(bench.lane.take_job())
        elif step in ("finish", "die") and busy:
            busy = bool(bench.finish() if step == "finish" else bench.lane.finish_job(None))
        fates = ("parsed_total", "skipped_total", "dropped_total", "in_flight")
        assert bench.count("captured_total") == sum(map(bench.count, fates))

    frames = [message["frame"] for message in bench.messages if message["type"] == "frame"]
    assert frames == sorted(set(frames))


def test_ticks_after_a_lost_frame_repeat_nothing_stale():
    bench = Bench()
    for outcome in (wire.Parsed({"plates": []}, {}), None):
        bench.capture(())
        bench.lane.take_job()
        bench.lane.finish_job(outcome)

    bench.capture(None)

    assert [message["frame"] for message in bench.messages] == [0]
    assert bench.lane.needs_pixels
    bench.capture(())
    assert bench.lane.take_job()[0].hints["plates"].regions is None, "its changes went with it"


def test_a_slow_search_is_remembered_through_the_quick_frames_after_it():
    bench = Bench()
    for seconds in [2] + [0] * 50:
        bench.capture(())
        bench.lane.take_job()
        bench.lane.served_at -= seconds
        bench.finish()

    assert bench.lane.patience > 7


def test_a_reload_forgets_neither_a_vehicles_crossing_nor_the_count():
    def camera(**more):
        lines = {"stop": {"points": [[0, 0.2], [1, 0.2]]}}
        settings = {"source": "http://camera.example/", "lines": lines, **more}
        return make_config({"cameras": {"a": settings}}).cameras["a"]

    def see(*rows):
        for y in rows:
            bench.capture(((0, 0, 1920, 1080),))
            bench.lane.take_job()
            bench.finish(read("AB123CD", y=y))

    bench = Bench()
    bench.lane.reconfigure(camera(), {})
    see(100, 120, 200, 280)
    yard = {"yard": {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]}}

    assert not bench.lane.reconfigure(camera(zones=yard, smoothing=False), {})

    see(280)
    bench.lane.end_tracks()
    confirmed, ended = (own for own in bench.messages if own["type"] == "vehicle")
    assert (confirmed["direction"], ended["direction"], ended["zones"]) == (None, "in", ("yard",))
    assert (ended["reads"], bench.lane.passages.counts["stop", "in"]) == (5, 1)


def test_news_of_a_camera_is_not_held_up_for_ever_by_a_lack_of_workers(monkeypatch):
    bench = Bench()
    bench.capture(())
    bench.lane.receive_state(wire.SourceState("lost", "why"))
    bench.lane.shed_stale_frame()
    assert bench.lane.status.state == "connecting"

    monkeypatch.setattr("hdtd.lanes._STALE_SECONDS", -1)
    bench.lane.shed_stale_frame()

    assert (bench.lane.status.state, bench.count("dropped_total")) == ("lost", 1)


def test_a_camera_that_was_rested_is_tried_again_with_more_patience(monkeypatch):
    bench = Bench()
    patience = bench.lane.patience
    for _ in range(3):
        bench.capture(())
        bench.lane.take_job()
        bench.lane.finish_job(None)
    bench.capture(())
    assert not bench.lane.has_job

    monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 11)
    bench.capture(())

    assert (bench.lane.has_job, bench.lane.patience) == (True, 8 * patience)

"""A stream's plans, tracks and events, stepped by hand."""

import numpy as np
import pytest

from hdtcore import Hints, ParameterError, Stream
from hdtcore.plates.alphabet import fold
from hdtcore.tracking.changes import ChangeGate
from hdtd.traffic import RATE
from portraits import portrait, wall
from scenery import backdrop, read, scene

SIZE = (1920, 1080)


def play(*frames, step=0.1):
    """Return each frame's track numbers, and all events as (state, id, text)."""
    stream = Stream("plates")
    updates = [stream.observe(index * step, reads) for index, reads in enumerate(frames)]
    events = [event for update in updates for event in update.events] + stream.end()
    tracks = [{plate.text: plate.track for plate in update.results} for update in updates]
    return tracks, [(event.state, event.id, event.text) for event in events]


def test_a_moving_plate_keeps_its_track_through_a_misreading_and_a_gap():
    tracks, events = play(
        [read("AB123CD", 0)],
        [read("A8123CD", 60, confidence=0.4)],
        [],
        [read("AB123CD", 190)],
        [read("AB123CD", 250)],
    )

    assert {track for frame in tracks for track in frame.values()} == {1}
    assert events == [("confirmed", 1, "AB123CD"), ("ended", 1, "AB123CD")]


def test_neighbours_with_similar_plates_stay_apart():
    tracks, events = play(
        *([read("ABC1234", 10 * n), read("ABC1284", 10 * n, y=135)] for n in range(5))
    )

    assert all(frame == {"ABC1234": 1, "ABC1284": 2} for frame in tracks)
    assert len(events) == 4


@pytest.mark.parametrize("first_confidence", [0.95, 0.85, 0.4])
@pytest.mark.parametrize(
    ("text", "x", "gap"), [("ABC1284", 100, 10), ("ABC1284", 900, 10), ("ZX987QW", 100, 1)]
)
def test_the_next_car_is_another_vehicle(text, x, gap, first_confidence):
    first, second = [[read("ABC1234")]] * 3, [[read(text, x)]] * 20

    _, events = play(*first, *[[]] * gap, [read(text, x, confidence=first_confidence)], *second)

    assert sorted(events) == [
        (state, *car) for state in ("confirmed", "ended") for car in ((1, "ABC1234"), (2, text))
    ]


def test_unsure_reads_confirm_nothing_and_one_sure_read_confirms_at_the_end():
    assert play(*[[read("AB123CD", confidence=0.5)]] * 30)[1] == []
    assert [state for state, _, _ in play([read("AB123CD")])[1]] == ["confirmed", "ended"]


def test_ticks_keep_a_parked_car_and_its_absence_ends_it():
    stream = Stream("plates")
    stream.observe(0.0, [read("AB123CD")])
    assert stream.needs_pixels
    stream.observe(0.1, [read("AB123CD")])
    assert not stream.needs_pixels

    parked = stream.tick(60.0)
    stream.observe(61.0, [])
    assert stream.tick(110.0).events == [], "it may only be hidden"
    (ended,) = stream.tick(121.0).events

    assert ([plate.track for plate in parked.results], parked.events) == ([1], [])
    assert (ended.state, ended.first_seen, ended.last_seen, ended.reads) == ("ended", 0, 60, 2)
    assert stream.end() == []


def test_the_plan_searches_everywhere_then_changes_then_only_tracks():
    stream, change = Stream("plates"), [(500, 500, 50, 50)]
    assert stream.plan(0.0, SIZE, change) == Hints(regions=None)
    stream.observe(0.0, [read("AB123CD", 0)])

    second = stream.plan(0.04, SIZE, change)
    stream.observe(0.04, [read("AB123CD", 20)])
    third = stream.plan(0.08, SIZE, [(1500, 900, 9, 9)])
    stream.observe(0.08, [read("AB123CD", 40)])
    fourth = stream.plan(0.16, SIZE, [])

    assert second.regions == ((452, 452, 146, 146),)
    assert third.regions == ()
    assert third.expected[0][0] == pytest.approx((40, 100))
    assert fourth.regions == ((1452, 852, 105, 105),), "a change that was put off is not forgotten"
    assert stream.plan(2.0, SIZE, []).regions is None
    assert stream.plan(2.01, (640, 360), []).regions is None


@pytest.mark.parametrize(("speed", "pause"), [(250, 0.09), (2500, 0.0)])
def test_a_confirmed_plate_is_carried_between_looks_unless_it_is_fast(speed, pause):
    stream = Stream("plates")
    stream.observe(0.0, [read("AB123CD", 0)])
    assert stream.pause == 0
    stream.observe(0.04, [read("AB123CD", 0.04 * speed)])

    (plate,) = stream.tick(0.08).results

    assert stream.pause == pytest.approx(pause)
    assert plate.box[0] == plate.corners[0][0] == (0.08 if pause else 0.04) * speed


def test_a_standing_plate_is_read_again_only_when_touched_or_after_a_second():
    stream, elsewhere = Stream("plates"), [(1500, 900, 40, 40)]
    for step in range(13):
        stream.plan(step / 10, SIZE, [(0, 0, 500, 500)])
        stream.observe(step / 10, [read("AB123CD")])

    assert stream.plan(1.3, SIZE, elsewhere).expected == ()
    assert [plate.text for plate in stream.observe(1.3, []).results] == ["AB123CD"]
    assert stream.plan(2.2, SIZE, elsewhere).expected
    stream.observe(2.2, [read("AB123CD")])
    assert stream.plan(2.3, SIZE, [(230, 110, 8, 8)]).expected, "the search would clip it"
    assert stream.observe(2.3, []).results == []


def test_time_may_go_back_only_after_the_end():
    stream = Stream("plates")
    stream.tick(5.0)
    with pytest.raises(ParameterError, match="never go back"):
        stream.tick(4.0)
    stream.end()
    assert stream.tick(0.0).results == []


@pytest.mark.parametrize("fixture", ["parser", "faces"])
def test_a_frame_with_the_time_of_the_last_is_searched(fixture, request):
    stream = Stream(request.getfixturevalue(fixture))
    before, after = (backdrop(), scene()) if stream.kind == "plates" else (wall(), portrait()[0])

    shown = [len(stream.process(frame, 7.0).results) for frame in (before, after, after, before)]

    assert shown == [0, 1, 1, 0]


def test_the_gate_ignores_noise_but_not_motion_time_or_insistence():
    rng, gate, still = np.random.default_rng(0), ChangeGate(), backdrop()

    def noisy():
        return (still + rng.normal(0, 5, still.shape)).clip(0, 255).astype(np.uint8)

    assert gate.check(noisy(), 0.0) == [(0, 0, 640, 360)]
    assert gate.check(noisy(), 0.1) is None
    assert gate.check(noisy(), 0.2, insist=True) == []
    assert gate.check(noisy(), 1.3) == []
    still[40:48, 40:48] ^= 128
    assert gate.check(noisy(), 1.35) is None, "one cell is a speck"
    still[200:216, 320:352] = 255
    assert gate.check(noisy(), 1.4) == [(304, 184, 64, 48)]


def test_rendered_traffic_gives_one_vehicle_for_each_car(parser, traffic):
    stream = Stream(parser)

    events = [
        event
        for index, frame in enumerate(traffic.frames())
        for event in stream.process(frame, index / RATE).events
    ]
    events += stream.end()

    for state in ("confirmed", "ended"):
        assert [fold(event.text) for event in events if event.state == state] == traffic.texts


def test_the_gate_ignores_a_shake_of_less_than_a_pixel():
    gate, bars = ChangeGate(), np.tile(np.repeat(np.uint8([20, 235]), 26), (360, 13))[:, :640]
    gate.check(bars, 0.0)

    shaken = (0.7 * bars + 0.3 * np.roll(bars, 1, axis=1)).astype(np.uint8)

    assert gate.check(shaken, 0.1) is None
    assert gate.check(np.roll(bars, 4, axis=1), 0.2)

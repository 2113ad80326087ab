"""Zones and lines, in a frame of 1000 by 1000 with plates 100 wide."""

import numpy as np
import pytest

from hdtcore import Layout, Line, ParameterError, Stream, Zone
from scenery import read
from stepping import SIZE, Player, life

CAR = "ABC1234"
GATE = Layout(lines=[Line("gate", (0.2, 0.5), (0.8, 0.5))])


def at(y, x=500, text=CAR, confidence=0.95):
    """A read whose centre is here."""
    return read(text, x - 50.5, y - 13, confidence)


def square(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def directions(player):
    return [crossing.direction for crossing in player.crossings]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Zone("a", [(0, 0), (1, 1)]),
        lambda: Zone("a", []),
        lambda: Zone("a", [(0, 0), (0.5, 0.5), (1, 1)]),
        lambda: Zone("a", square(0, 0, 640, 360)),
        lambda: Zone("a", [(0, 0), (1, 0), (float("nan"), 1)]),
        lambda: Zone("a", [0, 1, 1]),
        lambda: Line("a", (0, 0), (0, 0)),
        lambda: Line("a", (0, 0), (1, 1), "in", "in"),
        lambda: Layout(lines=[*GATE.lines, *GATE.lines]),
        lambda: Stream("plates", layout=GATE).observe(0, [at(100)]),
    ],
)
def test_mistakes_are_refused(make):
    with pytest.raises(ParameterError, match="expected"):
        make()


def test_plates_count_only_in_include_zones_and_never_in_exclude_zones():
    zones = [
        Zone("drive", square(0, 0, 0.6, 0.5)),
        Zone("barrier", square(0, 0.4, 0.6, 1)),
        Zone("sign", square(0, 0, 0.2, 0.2), exclude=True),
    ]
    player = Player(layout=Layout(zones))
    for y in range(300, 700, 50):
        update = player.show(at(y), at(100, 100, "SIGN123"), at(y, 800, "ROAD123"))
        assert [plate.text for plate in update.results] == [CAR]

    assert [each.zones for each in update.present] == [("barrier",)]
    assert player.end() == life(1, CAR)
    assert [event.zones for event in player.events] == [("drive",), ("drive", "barrier")]


def test_exclude_zones_alone_leave_the_rest():
    player = Player(layout=Layout([Zone("sign", square(0, 0, 0.2, 0.2), exclude=True)]))

    assert len(player.show(at(500), at(100, 100, "SIGN123")).results) == 1


@pytest.mark.parametrize(
    ("rows", "x", "expected"),
    [
        ([400, 700], 500, ["in"]),
        ([700, 400], 500, ["out"]),
        ([495, 600], 500, ["in"]),
        ([400, 505], 500, ["in"]),
        ([400, 700], 900, []),
        ([400, 480, 400], 500, []),
        ([400, 600, 600, 400], 500, ["in", "out"]),
    ],
)
def test_the_segment_between_sightings_is_tested(rows, x, expected):
    player = Player(layout=GATE)
    for y in rows:
        player.show(at(y, x))

    assert directions(player) == expected


def test_a_crossing_has_its_time_and_reaches_the_vehicle():
    player = Player(layout=GATE)
    player.stream.origin = 1000
    player.show(at(400))
    (presence,) = player.show(at(800)).present

    (crossing,), (event,) = player.crossings, player.events
    assert (crossing.track, crossing.line) == (1, "gate")
    assert crossing.time == pytest.approx(1000.025, abs=1e-6)
    assert (event.crossings, event.direction, presence.direction) == ((crossing,), "in", "in")


@pytest.mark.parametrize("confidence", [0.95, 0.2])
def test_a_car_that_jitters_on_the_line_and_is_hidden_there_counts_once(confidence):
    player, rng = Player(layout=GATE), np.random.default_rng(0)
    for part in ([420, 460, *rng.normal(500, 4, 30)], [495, *rng.normal(500, 4, 30), 540, 580]):
        for y in part:
            player.show(at(y, confidence=confidence))
        player.hide(20)

    assert directions(player) == ["in"]


def test_an_unreadable_plate_is_counted_and_is_no_vehicle():
    player = Player(layout=GATE)
    for y, text in zip(range(250, 800, 150), ["XK1", "77A9", "HHB2L", "P0"], strict=True):
        player.show(at(y, text=text, confidence=0.15))

    assert (directions(player), player.end()) == (["in"], [])


def test_a_car_that_crosses_while_hidden_counts_under_its_own_id():
    player = Player(layout=GATE)
    player.show(at(300), frames=15)
    player.hide(10)
    player.show(at(700, text="ABC1284", confidence=0.4))
    player.show(at(705), frames=3)

    assert [(each.track, each.direction) for each in player.crossings] == [(1, "in")]
    assert player.end() == life(1, CAR)


def test_a_resumed_vehicle_is_not_counted_again():
    before, after = Player(layout=GATE), Player(layout=GATE)
    before.show(at(420))
    before.show(at(502))
    after.stream.resume(before.events)
    for y in (497, 503, 560):
        update = after.show(at(y))

    assert (after.crossings, update.present[0].direction) == ([], "in")


def test_a_resumed_vehicle_that_went_back_unseen_has_no_direction():
    before, after = Player(layout=GATE), Player(layout=GATE)
    before.show(at(420))
    before.show(at(560))
    after.stream.resume(before.events)

    assert after.show(at(400), frames=2).present[0].direction is None
    assert after.show(at(560)).present[0].direction == "in"


@pytest.mark.parametrize(
    ("line", "direction"),
    [
        (GATE.lines[0], "in"),
        (Line("gate", (0.1, 0.45), (0.9, 0.45)), "in"),
        (Line("gate", (0.2, 0.7), (0.8, 0.7)), None),
        (Line("gate", (0.8, 0.5), (0.2, 0.5)), None),
    ],
)
def test_a_crossing_outlives_new_settings_while_the_car_is_beyond_the_line(line, direction):
    player = Player(layout=GATE)
    for y in (400, 420, 500, 580):
        player.show(at(y))

    player.stream.adjust(formats=(), layout=Layout([Zone("bay", square(0, 0, 1, 1))], [line]))

    (car,) = player.show(at(580)).present
    assert (car.id, car.zones, car.direction, directions(player)) == (
        1,
        ("bay",),
        direction,
        ["in"],
    )


@pytest.mark.parametrize("start", range(100, 160, 20))
def test_no_pause_hides_the_one_frame_in_which_a_plate_is_beyond_a_line(start):
    stream, crossings, looked_at = Stream("plates", layout=GATE), [], -1
    for frame, y in enumerate(range(start + 5, 520, 20)):
        pts = frame / 30
        if pts - looked_at >= stream.pause:
            looked_at = pts
            stream.plan(pts, SIZE, [(0, 0, *SIZE)])
            crossings += stream.observe(pts, [at(y)]).crossings

    assert [crossing.direction for crossing in crossings] == ["in"]

"""Fusion, the life of a vehicle, and what a gate may act on."""

from dataclasses import replace

import numpy as np
import pytest

from hdtcore import Layout, Line, ParameterError, Stream
from hdtcore.plates.formats import Format
from hdtcore.plates.labels import Label, PlateLabel
from hdtcore.plates.scoring import Score
from hdtcore.tracking.alignment import align
from hdtcore.tracking.plates import MAX_TRACKS
from scenery import read
from stepping import SIZE, Player, cut, doubtful, life

CAR, STRANGER = "ABC1234", "ABC1284"


def parked(**options):
    player = Player(**options)
    player.show(read(CAR), frames=15)
    return player


def test_alignment_puts_insertions_between_the_slots_of_characters():
    assert align("XA0C", "AOBC") == ("X", "A", "", "0", "", "", "", "C", "")


def test_a_track_reads_better_than_any_of_its_frames():
    player = Player()
    misreadings = ["4BC1234", "A8C1234", "ABG1234", "ABCI234", "ABC1Z34", "ABC123", "AABC1234"]
    for index, text in enumerate(misreadings):
        player.show(doubtful({text: 0.52, CAR: 0.47}, x=50 * index))
    player.hide(2)

    assert player.story == [("confirmed", 1, CAR)]


def test_repetition_makes_nothing_sure_but_a_clear_view_confirms_at_once():
    player, rng = Player(), np.random.default_rng(0)
    for _ in range(300):
        chance, (x, y) = rng.uniform(0.55, 0.85), rng.normal(100, 3, 2)
        player.show(doubtful({STRANGER: chance, CAR: 0.95 - chance}, x, y))
    player.hide(5)
    assert player.story == []

    assert [each.text for each in player.show(read(CAR), frames=3).present] == [CAR]
    assert [event.text for event in player.events] == [CAR]


def test_poor_views_of_the_way_in_do_not_hold_up_a_car_at_the_barrier():
    player = Player()
    for index in range(10):
        player.show(doubtful({CAR: 0.6}, x=40 * index))

    assert player.show(doubtful({CAR: 0.92}, x=400), frames=2).present


def test_a_fast_car_is_confirmed_by_its_second_frame_and_ends_soon():
    player = Player()
    player.show(read(CAR, 100, 100))
    assert player.show(read(CAR, 200, 450)).events
    player.hide(4)

    assert player.story == life(1, CAR)


@pytest.mark.parametrize(("sure_reads", "expected"), [(2, life(1, CAR)), (0, [])])
def test_a_doubtful_car_that_leaves_is_confirmed_if_its_sure_reads_agreed(sure_reads, expected):
    player, poor = Player(), doubtful({CAR: 0.7, STRANGER: 0.29})
    for _ in range(sure_reads):
        player.show(poor, frames=10)
        player.show(read(CAR, confidence=0.91))
    assert not player.show(poor, frames=10).present

    assert player.end() == expected


def test_ended_has_the_final_text():
    player = Player()
    for index in range(8):
        text, chance = (STRANGER, 0.92) if index < 2 else (CAR, 0.99)
        player.show(read(text, 40 * index, confidence=chance))

    assert player.end() == [("confirmed", 1, STRANGER), ("ended", 1, CAR)]


@pytest.mark.parametrize(
    "glimpse",
    [read(CAR), read(STRANGER, confidence=0.6), read(STRANGER), cut("ABC1"), read("ABC1")],
)
def test_a_parked_car_is_one_vehicle_behind_a_lorry(glimpse):
    player = parked()
    player.hide(35)
    player.show(glimpse)
    update = player.show(read(CAR), frames=5)

    assert [plate.track for plate in update.results] == [1]
    assert [each.id for each in update.present] == [1]
    assert player.end() == life(1, CAR)


def test_a_plate_that_a_lorry_covers_bit_by_bit_has_not_driven_off():
    player = parked()
    for text, width in (("ABC12", 70.0), ("ABC", 45.0)):
        player.show(replace(cut(text), box=(100.0, 100.0, width, 25.0)))
    player.hide(35)
    player.show(read(CAR), frames=3)

    assert player.end() == life(1, CAR)


def test_a_car_that_moves_up_a_queue_while_hidden_is_one_vehicle():
    player = Player()
    for index in range(8):
        player.show(read(CAR, y=100 + 8 * index))
    player.hide(20)
    player.show(read(CAR, y=600), frames=5)

    assert player.end() == life(1, CAR)


def test_a_parked_car_keeps_its_text_through_a_night_of_noise():
    player = parked()
    player.show(read(STRANGER, confidence=0.3), frames=200)

    assert player.end() == life(1, CAR)


def test_half_a_plate_is_never_confirmed():
    player = Player()
    player.show(cut("ABC12"), frames=30)

    assert player.end() == []


@pytest.mark.parametrize("frames_a_tick", [3, 10])
def test_a_burned_in_clock_is_no_vehicle(frames_a_tick):
    player = Player()
    for second in range(120455, 120475):
        assert not player.show(read(str(second)), frames=frames_a_tick).present

    assert player.end() == []


def test_a_plate_of_digits_that_stands_still_is_confirmed():
    player = Player()
    player.show(read("1234567"))
    player.wait(1)
    player.show(read("1234567"))

    assert player.wait(2).present


def test_a_plate_near_the_edge_is_confirmed_but_never_present():
    player = Player()

    updates = [player.show(read(CAR, x=8)) for _ in range(20)]

    assert [event.text for update in updates for event in update.events] == [CAR]
    assert not any(update.present for update in updates)


@pytest.mark.parametrize("doubt", [read(CAR, confidence=0.6), cut(CAR), read(STRANGER)])
def test_any_doubt_suspends_presence(doubt):
    player = parked()
    assert [each.spellings for each in player.wait(1).present] == [{CAR}]

    assert not player.show(doubt).present
    assert not player.wait(1).present
    assert player.show(read(CAR), frames=3).present
    assert not player.show().present


def test_a_stranger_first_misread_as_the_car_before_is_not_taken_for_it():
    player = parked()
    player.hide(5)

    assert not player.show(doubtful({CAR: 0.85, STRANGER: 0.14})).present
    assert [each.text for each in player.show(read(STRANGER), frames=3).present] == [STRANGER]
    assert sorted(player.end()) == sorted(life(1, CAR) + life(2, STRANGER))


@pytest.mark.parametrize(
    ("chances", "patterns", "spellings"),
    [
        ({"ABO123": 0.6, "AB0123": 0.39}, [], {"ABO123", "AB0123"}),
        ({"ABO123": 0.97, "AB0123": 0.02}, ["@@?###"], {"ABO123", "AB0123"}),
        ({"ABO123": 0.6, "AB0123": 0.39}, ["@@####"], {"AB0123"}),
        ({"ABO123": 0.998, "AB0123": 0.001}, [], {"ABO123"}),
    ],
)
def test_o_and_0_are_told_apart_by_a_format_or_overwhelming_odds(chances, patterns, spellings):
    formats = tuple(Format("own", pattern) for pattern in patterns)
    player = Player(formats=formats)

    (presence,) = player.show(doubtful(chances), frames=3).present

    assert presence.spellings == spellings
    assert player.events[0].text == presence.text in spellings
    assert player.events[0].format == ("own" if patterns else None)
    assert player.stream.plan(9, SIZE, []).formats == formats


def after_a_break(how):
    """Return a player whose parked car was confirmed at 1000.1, with a new clock from 2000."""
    player = Player(first_track=7)
    player.stream.origin = 1000
    player.show(read(CAR), frames=2)
    if how == "interrupt":
        assert player.stream.interrupt() == []
    else:
        player.stream = Stream("plates")
        player.stream.resume(player.events)
    player.pts, player.stream.origin = -500.0, 2500
    return player


@pytest.mark.parametrize("how", ["interrupt", "resume"])
@pytest.mark.parametrize("first", [read(CAR), read(STRANGER, confidence=0.7)])
def test_a_vehicle_seen_after_a_break_keeps_its_id(how, first):
    player = after_a_break(how)
    player.hide(25)

    assert [plate.track for plate in player.show(first).results] == [7]
    assert [each.id for each in player.show(read(CAR), frames=3).present] == [7]
    player.wait(100)
    assert player.end() == life(7, CAR)
    ended = player.events[-1]
    assert (ended.first_seen, ended.reads) == (1000, 6)
    assert ended.last_seen == pytest.approx(2124.5)


@pytest.mark.parametrize("how", ["interrupt", "resume"])
def test_a_vehicle_not_seen_after_a_break_ends_once(how):
    player = after_a_break(how)
    assert [each.text for each in player.show(read(STRANGER), frames=3).present] == [STRANGER]
    player.wait(32)

    assert player.story == [("confirmed", 7, CAR), ("confirmed", 8, STRANGER), ("ended", 7, CAR)]
    assert player.events[-1] == replace(player.events[0], state="ended")


def test_an_interruption_settles_the_tracks_that_were_not_confirmed():
    player = Player()
    player.show(read(CAR), read("XY987ZZ", 500, confidence=0.4))

    assert [(each.state, each.text) for each in player.stream.interrupt()] == [
        ("confirmed", CAR),
        ("ended", CAR),
    ]
    assert player.end() == []


def test_only_plates_resume():
    with pytest.raises(ParameterError, match="stream of plates"):
        Stream("faces").resume(parked().events)


def test_open_vehicles_are_bounded():
    stream, (event,) = Stream("plates"), parked().events
    stream.resume([replace(event, id=number) for number in range(MAX_TRACKS + 5)])

    assert (len(stream.tick(0).events), len(stream.end())) == (5, MAX_TRACKS)


@pytest.mark.parametrize("seed", range(8))
def test_whatever_is_read_each_vehicle_is_confirmed_once_and_then_ends_once(seed):
    rng = np.random.default_rng(seed)
    player = Player(layout=Layout(lines=[Line("gate", (0, 0.2), (1, 0.2))]))
    texts = [CAR, STRANGER, "ABC12", "OBC1234", "XY987ZZ", "120455", "1"]
    for _ in range(250):
        plates = [
            read(str(rng.choice(texts)), *rng.uniform(0, 300, 2), rng.choice([0.1, 0.6, 0.85, 1]))
            for _ in range(rng.integers(4))
        ]
        plates = [replace(plate, whole=rng.random() < 0.9) for plate in plates]
        update = player.show(*plates, frames=rng.integers(1, 4))
        assert len({plate.track for plate in update.results}) == len(plates)
        if (luck := rng.random()) < 0.03:
            player.events += player.stream.interrupt()
            player.pts = rng.uniform(-100, 100)
        elif luck < 0.3:
            player.hide(rng.choice([1, 4, 70]))
    story = player.end()

    assert story
    for number in {number for _, number, _ in story}:
        assert [state for state, own, _ in story if own == number] == ["confirmed", "ended"]


def test_a_clip_is_scored_by_frame_and_by_vehicle():
    score, label = Score(), Label(video="a.mp4", plates=(PlateLabel(text=CAR),))
    reads = [read(CAR), read(STRANGER, confidence=0.99), read("XY987ZZ")]

    score.add_clip(label, reads, parked().events)

    figures = [score.cells()[heading] for heading in ("one frame", "best frame", "exact")]
    assert figures == ["50.0%", "0.0%", "100.0%"]

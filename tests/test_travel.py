"""Travel times, from passages stepped by hand."""

import random

import pytest

from hdtcore.tracking.travel import Travel, TravelTimes


def drive(link, journeys, start=0):
    """Send a car every 10 s, and return when the last arrives."""
    for index, seconds in enumerate(journeys):
        link.depart(f"CAR{start + index}", 10 * (start + index))
        link.arrive(f"CAR{start + index}", 10 * (start + index) + seconds)
    return max(10 * (start + index) + seconds for index, seconds in enumerate(journeys))


def test_a_driver_who_stopped_is_left_out():
    link = TravelTimes()

    travel = link.estimate(
        drive(link, [400, 100, 104, 96, 102, 290, 98, 100, 110, 90] + [100] * 30)
    )

    assert (travel.median_seconds, travel.samples, travel.match_rate) == (100, 38, 1)
    assert 100 <= travel.p85_seconds < 105


def test_a_sudden_jam_is_followed_and_so_is_its_end():
    link = TravelTimes()
    drive(link, [100] * 40)

    assert link.estimate(drive(link, [300, 320, 310], 40)).median_seconds == 310
    assert link.estimate(drive(link, [101, 99, 100], 70)).median_seconds == 100


def test_it_goes_null_when_stale_or_scant():
    link = TravelTimes(window_seconds=600)

    assert link.estimate(drive(link, [100, 100])) == Travel(None, None, 0, 1)
    assert link.estimate(drive(link, [100], 2)).median_seconds == 100
    assert link.estimate(800) == Travel(None, None, 0, None)


def test_order_and_repeats_across_lanes_change_nothing():
    link = TravelTimes()
    passages = [(link.arrive, "STRANGER", 130)]
    for index in range(3):
        passages += [
            (link.depart, f"AO{index}", index),
            (link.arrive, f"A0{index}", index + 100),
        ] * 2
    random.Random(0).shuffle(passages)

    for report, text, time in passages:
        report(text, time)

    assert link.estimate(140) == Travel(100, 100, 3, 0.75)


@pytest.mark.parametrize(("arrivals", "rate"), [([5], 0), ([500], 0), ([100, 150], 0.5)])
def test_a_departure_pairs_once_and_within_the_range(arrivals, rate):
    link = TravelTimes(min_seconds=20, max_seconds=300)
    link.depart("A", 0)
    for time in arrivals:
        link.arrive("A", time)

    assert link.estimate(500).match_rate == rate

"""Events, counts, directions and travel time on rendered traffic with known truth.

python benchmarks/vehicles.py [--vehicles 500] [--seed 1]
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import timing  # noqa: F401  # isort: skip
import hdtcore
from hdtcore import Crossing, Plate, Update, Vehicle
from hdtcore.plates.alphabet import fold
from hdtcore.plates.labels import Label, PlateLabel
from hdtcore.plates.scoring import Score
from hdtcore.tracking.travel import TravelTimes
from roadside import AWAY, LAYOUT, ROUND_CARS, ROUND_SECONDS, TOWARDS, Site, two_sites

_SAME_CROSSING_SECONDS = 2.0  # a car that stops on the line is on it for nearly this long


@dataclass(frozen=True, slots=True)
class Run:
    """What a stream made of a site."""

    site: Site
    reads: list[Plate]
    confirmed: list[Vehicle]
    crossings: list[Crossing]

    @classmethod
    def of(cls, site: Site, updates: list[Update[Plate]]) -> "Run":
        """Gather the updates of all its frames."""
        return cls(
            site,
            [read for update in updates for read in update.results],
            [event for update in updates for event in update.events if event.state == "confirmed"],
            [crossing for update in updates for crossing in update.crossings],
        )

    def true_times(self, direction: str) -> dict[str, float]:
        """Return when each car that went this way was on the line."""
        passes = self.site.passes
        return {fold(car.text): way.crosses_at for car, way in passes if way.direction == direction}

    def vehicles(self, direction: str) -> list[Vehicle]:
        """Return the vehicles that were seen to go this way."""
        tracks = {crossing.track for crossing in self.crossings if crossing.direction == direction}
        return [vehicle for vehicle in self.confirmed if vehicle.id in tracks]


def watch(parser: hdtcore.Parser[Plate], site: Site) -> Run:
    """Give a site's frames to a stream."""
    stream = hdtcore.Stream(parser, layout=LAYOUT)
    updates = [stream.process(frame, pts) for pts, frame in site.frames()]
    return Run.of(site, [*updates, Update([], stream.end())])


def report_site(name: str, run: Run) -> None:
    """Print how its events and crossings compare with the truth."""
    score, cars = Score(), [run.site.parked, *(car for car, _ in run.site.passes)]
    label = Label(video=name, plates=tuple(PlateLabel(text=car.text) for car in cars))
    score.add_clip(label, run.reads, run.confirmed)
    print(name, *(f"{heading}: {cell}" for heading, cell in score.cells().items()), sep=" | ")
    parked = Counter(fold(vehicle.text) for vehicle in run.confirmed)[fold(run.site.parked.text)]
    print(f"  the parked car was confirmed {parked} time(s)")
    for direction in (TOWARDS, AWAY):
        truth = run.true_times(direction).values()
        counted = [crossing.time for crossing in run.crossings if crossing.direction == direction]
        matched = _count_pairs(truth, counted)
        print(
            f"  {direction}: counted {len(counted)} of {len(truth)}, "
            f"{len(truth) - matched} missed, {len(counted) - matched} false"
        )


def report_travel(direction: str, start: Run, end: Run) -> None:
    """Print the error of the median at each half round, over the last round's journeys."""
    link = TravelTimes(window_seconds=ROUND_SECONDS)
    left, came = start.true_times(direction), end.true_times(direction)
    errors = []
    for now in range(2 * ROUND_SECONDS, int(max(came.values())) + 1, ROUND_SECONDS // 2):
        for run, take in ((start, link.depart), (end, link.arrive)):
            for vehicle in run.vehicles(direction):
                if vehicle.last_seen <= now:  # the link ignores those that it has had
                    take(vehicle.text, vehicle.last_seen)
        recent = [at - left[text] for text, at in came.items() if 0 <= now - at < ROUND_SECONDS]
        truth = statistics.median(seconds for seconds in recent if seconds > 0)
        errors.append(abs((link.estimate(now).median_seconds or 0) / truth - 1))
    if errors:
        print(
            f"travel time {direction}: off by {statistics.mean(errors):.2%} on average and "
            f"{max(errors):.2%} at worst, in {len(errors)} estimates"
        )


def _count_pairs(truth: Iterable[float], counted: list[float]) -> int:
    """Return how many true times have a counted one of their own close by."""
    spare = list(counted)
    pairs = sorted((abs(true - each), true, each) for true in truth for each in counted)
    taken: set[float] = set()
    for gap, true, each in pairs:
        if gap < _SAME_CROSSING_SECONDS and true not in taken and each in spare:
            taken.add(true)
            spare.remove(each)
    return len(taken)


def main() -> None:
    """Run both sites, and print the figures."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--vehicles", type=int, default=500)
    options.add_argument("--seed", type=int, default=1)
    arguments = options.parse_args()
    parser = hdtcore.load("plates")
    sites = two_sites(max(arguments.vehicles // ROUND_CARS, 1), arguments.seed)
    first, second = (watch(parser, site) for site in sites)
    report_site("first", first)
    report_site("second", second)
    report_travel(TOWARDS, first, second)
    report_travel(AWAY, second, first)
    print(f"{time.process_time():.0f} s of CPU")


if __name__ == "__main__":
    main()

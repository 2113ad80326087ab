"""The time that each kind of search takes on a store of a million events.

python benchmarks/store.py [--events 1000000] [--folder DIR]
"""

import argparse
import contextlib
import random
import string
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from timing import milliseconds  # isort: skip
from hdtcore import Vehicle
from hdtd.events.search import make_query
from hdtd.events.store import Query, Record, Store
from hdtd.messages import Message, Reporter

_DAYS, _CAMERAS, _PAGE = 30, 8, 100
_OLDEST = "KT482XA"


def fill(store: Store, events: int) -> None:
    """Store vehicles at an even rate up to now, with random plates but for the first."""
    rng, now = random.Random(1), time.time()
    messages: list[Message] = []
    cameras = [
        Reporter(f"camera{index}", lambda _, message: messages.append(message), replay=False)
        for index in range(_CAMERAS)
    ]
    for number in range(events // 2):
        letters = "".join(rng.choices(string.ascii_uppercase, k=4))
        text = f"{letters[:2]}{rng.randrange(1000):03}{letters[2:]}" if number else _OLDEST
        seen, camera = now - 86400 * _DAYS * (1 - 2 * number / events), rng.choice(cameras)
        for state in ("confirmed", "ended"):
            camera.vehicle(Vehicle(number, state, text, 0.99, seen, seen, 9))
            messages[-1]["event_id"] = 2 * number + (state == "ended") + 1
        if len(messages) >= 50_000 or number == events // 2 - 1:
            store.add([Record(message) for message in messages], 0, None)
            messages.clear()


def queries(events: int) -> dict[str, Query]:
    """Return each kind of search. Those that find little have the most to look through."""
    typed = {
        "the newest": {},
        "a plate seen once, long ago": {"plate": _OLDEST},
        "a plate never seen": {"plate": "9Z9Z9Z"},
        "a common part of a plate": {"plate": "A1"},
        "a rare part of a plate": {"plate": "T482X"},
        "one character": {"plate": "7"},
        "a camera": {"camera": "camera3"},
        "a camera with no events": {"camera": "camera9"},
        "the last minute": {"since": "1m"},
        "an hour long ago": {"since": "697h", "until": "696h"},
        "all but the last hour": {"until": "1h"},
        "before the first event": {"until": "40d"},
        "a part, a camera and a week": {"plate": "482X", "camera": "camera3", "since": "7d"},
    }
    return {name: make_query(search, None) for name, search in typed.items()} | {
        "a pseudonym": Query(plate=_OLDEST),
        "a kind with no events": Query(kinds=["access"]),
        "a late page": Query(before=events // 10),
    }


def search(folder: Path, query: Query) -> int:
    """Fetch a page as the API does, on a new connection, and return its length."""
    with contextlib.closing(Store(folder)) as store:
        return len(list(store.search(replace(query, limit=_PAGE))))


def main() -> None:
    """Fill a store, and print the figures."""
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--events", type=int, default=1_000_000)
    options.add_argument("--folder", type=Path, help="keep the store here, and use it again")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        with contextlib.closing(Store(folder)) as store:
            if not store.count_after(0):
                fill(store, arguments.events)
            print(f"{store.count_after(0)} events in {store.size() / 1e6:.0f} MB")
        for name, query in queries(arguments.events).items():
            taken = milliseconds(partial(search, folder, query), 5)
            print(f"{name:30} {search(folder, query):4} found {taken:7.1f} ms")


if __name__ == "__main__":
    main()

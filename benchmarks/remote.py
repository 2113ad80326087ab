"""What remote workers cost: bytes on the network, the hub's CPU, and any change in the reads.

    python benchmarks/remote.py VIDEO...

Each video's plates are tracked twice, once on its own pixels and once on what a worker is sent.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from timing import table  # isort: skip

import hdtcore
from hdtcore import Hints, Plate
from hdtcore.arrays import Image
from hdtd import wire
from hdtd.commands.files import video_frames
from hdtd.remote import patches, protocol

QUALITY = 90


class Relayed:
    """A parser that sees only what crosses the network, and counts the cost."""

    kind = "plates"

    def __init__(self, parser: hdtcore.Parser[Plate]) -> None:
        self._parser = parser
        self.parse_crop, self.warm_up = parser.parse_crop, parser.warm_up
        self.sent = self.raw = 0
        self.packing = self.parsing = 0.0

    def parse(self, image: Image, hints: Hints | None = None) -> list[Plate]:
        """Pack a frame as the hub does, and unpack and parse it as a worker does."""
        began = time.process_time()
        job = wire.Job(image.shape[1], image.shape[0], {"plates": hints or Hints()})
        parcel = protocol.Parcel(0, job, False, patches.cut(job, image[..., None], QUALITY))
        self.sent += sum(map(len, protocol.encode(parcel)))
        self.raw += image.size
        self.packing += time.process_time() - began
        arrived = patches.paste(parcel)
        began = time.process_time()
        plates = self._parser.parse(arrived, hints)
        self.parsing += time.process_time() - began
        return plates


def rows(paths: list[Path]) -> Iterator[list[object]]:
    """Yield one for each video."""
    parser = hdtcore.load("plates")
    parser.warm_up()
    for path in paths:
        relayed = Relayed(parser)
        streams = [hdtcore.Stream(parser), hdtcore.Stream(relayed)]
        events: list[list[hdtcore.Vehicle]] = [[], []]
        for frame in video_frames(path):
            for stream, own in zip(streams, events, strict=True):
                own += stream.process(frame.grey, frame.pts).events
        here, there = (
            {event.text for event in own + stream.end() if event.state == "ended"}
            for stream, own in zip(streams, events, strict=True)
        )
        seconds = frame.pts
        yield [
            path.name,
            "{1}x{0}".format(*frame.grey.shape),
            *(f"{8e-6 * count / seconds:.1f}" for count in (relayed.raw, relayed.sent)),
            *(f"{1000 * cost / seconds:.0f}" for cost in (relayed.packing, relayed.parsing)),
            f"{len(here)}, {len(there)}, {len(here & there)}",
        ]


if __name__ == "__main__":
    costs = ["Raw, Mbit/s", "Sent", "Packing, ms of CPU a second", "Parsing"]
    headings = ["Video", "Size", *costs, "Plates: local, remote, both"]
    table(headings, rows(list(map(Path, sys.argv[1:]))))

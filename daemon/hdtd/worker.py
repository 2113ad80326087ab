"""A worker process: a frame and hints in, parses out. It keeps no state."""

import gc
import signal
import time
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import hdtcore
from hdtcore.arrays import Image
from hdtd import wire
from hdtd.child import join_hub
from hdtd.pictures import snapshot


def do_job(
    parsers: Mapping[str, hdtcore.Parser[Any]], job: wire.Job, image: Image
) -> wire.Parsed | wire.Failed:
    """Parse a frame. If a parser raises, the other cameras keep their worker."""
    results, seconds = {}, {}
    try:
        for name, hints in job.hints.items():
            began = time.perf_counter()
            results[name] = parsers[name].parse(image, hints)
            seconds[name] = time.perf_counter() - began
        plates = [
            own for found in results.values() for own in found if isinstance(own, hdtcore.Plate)
        ]
        crops = tuple((plate.corners, snapshot(image, plate)) for plate in plates if job.crops)
    except Exception as error:
        # Only what and where, since an error's text may hold a plate.
        place = traceback.extract_tb(error.__traceback__)[-1]
        return wire.Failed(f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}")
    return wire.Parsed(results, seconds, crops)


def main() -> None:
    """Run until the hub ends this process."""
    hub, packed = join_hub()
    orders = wire.decode(packed)
    assert isinstance(orders, wire.WorkerOrders)
    try:
        parsers = {name: hdtcore.load(name) for name in orders.parsers}
    except hdtcore.ModelError as error:
        hub.send(wire.encode(wire.Ready(str(error))))
        signal.pause()
        return
    for parser in parsers.values():
        parser.warm_up()
    gc.freeze()  # a search of numba's objects for garbage would hold up a frame
    hub.send(wire.encode(wire.Ready()))

    while True:
        header, pixels = hub.recv_multipart(copy=False)
        job = wire.decode(header.bytes)
        assert isinstance(job, wire.Job)
        image = np.frombuffer(pixels.buffer, np.uint8).reshape(job.height, job.width, -1)
        hub.send(wire.encode(do_job(parsers, job, image)))


if __name__ == "__main__":
    main()

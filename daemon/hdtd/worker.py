"""A worker process: a frame and hints in, parses out. It keeps no state."""

import signal
import time

import numpy as np

import hdtcore
from hdtd import wire
from hdtd.child import join_hub
from hdtd.pictures import snapshot


def main() -> None:
    """Run until the hub ends this process."""
    hub, orders = join_hub()
    assert isinstance(orders, wire.WorkerOrders)
    try:
        parsers = {name: hdtcore.load(name) for name in orders.parsers}
    except hdtcore.ModelError as error:
        hub.send(wire.encode(wire.Ready(str(error))))
        signal.pause()
        return
    for parser in parsers.values():
        parser.warm_up()
    hub.send(wire.encode(wire.Ready()))

    while True:
        header, pixels = hub.recv_multipart(copy=False)
        job = wire.decode(header.bytes)
        assert isinstance(job, wire.Job)
        image = np.frombuffer(pixels.buffer, np.uint8).reshape(job.height, job.width, -1)
        results, seconds = {}, {}
        for name, hints in job.hints.items():
            began = time.perf_counter()
            results[name] = parsers[name].parse(image, hints)
            seconds[name] = time.perf_counter() - began
        plates = [
            own for found in results.values() for own in found if isinstance(own, hdtcore.Plate)
        ]
        crops = tuple((plate.corners, snapshot(image, plate)) for plate in plates if job.crops)
        hub.send(wire.encode(wire.Parsed(results, seconds, crops)))


if __name__ == "__main__":
    main()

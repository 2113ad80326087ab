"""A worker as the hub sees it, whether it is a child or on another host."""

import abc
import time

import zmq

from hdtd import wire
from hdtd.lanes import Lane
from hdtd.metrics import Metrics


class Seat(abc.ABC):
    """A worker holds one frame at most, so no frame queues behind another in a socket.

    Attributes:
        lane: The camera whose frame it holds.
    """

    def __init__(self, metrics: Metrics) -> None:
        self.lane: Lane | None = None
        self._metrics, self._given_at = metrics, 0.0

    @abc.abstractmethod
    def serves(self, lane: Lane) -> bool:
        """Say whether it has all of a camera's models."""

    def take(self, lane: Lane) -> None:
        """Send it a camera's waiting frame."""
        self.lane, self._given_at = lane, time.monotonic()
        self._send(lane, *lane.take_job())

    def release(self, answer: wire.Parsed | wire.Failed | None) -> None:
        """Give the lane the answer to the frame that it holds, or None if it will never come."""
        lane, self.lane = self.lane, None
        if lane is None:
            return
        self._metrics.workers_busy.inc(time.monotonic() - self._given_at)
        if isinstance(answer, wire.Parsed):
            for parser, seconds in answer.seconds.items():
                self._metrics.parse_duration.labels(lane.models[parser].kind).observe(seconds)
        lane.finish_job(answer)

    @abc.abstractmethod
    def _send(self, lane: Lane, job: wire.Job, pixels: zmq.Frame) -> None: ...

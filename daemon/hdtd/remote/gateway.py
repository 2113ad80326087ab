"""The hub's side of its remote workers. Nothing that one of them does can hold up the hub."""

import contextlib
import itertools
import logging
import math
import random
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import zmq

from hdtd import wire
from hdtd.config import available_cpus
from hdtd.lanes import Lane
from hdtd.logs import Throttle
from hdtd.metrics import Metrics
from hdtd.models import Models
from hdtd.remote import patches, protocol, vetting
from hdtd.seats import Seat
from hdtd.sockets import RemoteWorkersSection, Server

log = logging.getLogger(__name__)

_SILENCE_SECONDS = 2.5 * protocol.HELLO_SECONDS
_SHUNNED_SECONDS = 30.0
_BENCHED_SECONDS = 2.0
_MOST_AT_ONCE = 32

Frames = list[bytes]
Packer = Callable[[int, wire.Job, zmq.Frame], Future[Frames]]


class _Remote(Seat):
    """A worker that has joined.

    Attributes:
        number: Of the parcel that it holds, by which a late answer to another is told.
        packing: That parcel, until it has been sent.
        deadline: When it is taken for lost, unless it has answered or, while idle, said hello.
        benched_until: After a failure it waits. One that fails at once would otherwise always be
            idle, and so be given the frames that sound workers could have parsed.
    """

    _numbers = itertools.count(1)

    def __init__(self, address: str, digests: set[str], pack: Packer, metrics: Metrics) -> None:
        super().__init__(metrics)
        self.address, self._digests, self._pack = address, digests, pack
        self.number, self.deadline, self.leaving = 0, math.inf, False
        self.benched_until = -math.inf
        self.packing: Future[Frames] | None = None

    def has(self, models: Models) -> bool:
        return all(model.digest in self._digests for model in models.values())

    def serves(self, lane: Lane) -> bool:
        return self.has(lane.models)

    def _send(self, lane: Lane, job: wire.Job, pixels: zmq.Frame) -> None:
        hints = {lane.models[name].digest: own for name, own in job.hints.items()}
        self.number, self.deadline = next(self._numbers), time.monotonic() + lane.patience
        self.packing = self._pack(self.number, replace(job, hints=hints), pixels)


class Gateway(contextlib.AbstractContextManager["Gateway"]):
    """Admits remote workers, compresses their frames on other threads, and checks their answers.

    Attributes:
        needs: Each camera's models. A worker is admitted if it has all those of any camera.
        readables: What the hub should poll before calling `turn`.
    """

    def __init__(self, section: RemoteWorkersSection, metrics: Metrics) -> None:
        self.needs: list[Models] = []
        self._quality, self._metrics, self._throttle = section.quality, metrics, Throttle()
        self._workers: dict[bytes, _Remote] = {}
        self._shunned: dict[bytes, float] = {}
        with contextlib.ExitStack() as stack:
            self.server = stack.enter_context(
                Server(
                    zmq.ROUTER,
                    section,
                    purpose="listen for workers",
                    most_bytes=protocol.MOST_ANSWER_BYTES,
                    on_refusal=metrics.workers_refused.inc,
                )
            )
            self._bell, self._ringer = map(stack.enter_context, socket.socketpair())
            self._bell.setblocking(False)
            self._packers = stack.enter_context(ThreadPoolExecutor(available_cpus(), "pack"))
            self._resources = stack.pop_all()
        self.readables = (self.server.socket, self._bell)
        metrics.workers_remote.set_function(lambda: self.ready)

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def ready(self) -> int:
        """How many workers have joined."""
        return len(self._workers)

    def idle(self) -> list[Seat]:
        """Return those that can take a frame, shuffled so that shards do not all pick the same."""
        now = time.monotonic()
        seats: list[Seat] = [
            own
            for own in self._workers.values()
            if not (own.lane or own.leaving) and now > own.benched_until
        ]
        random.shuffle(seats)
        return seats

    def turn(self) -> bool:
        """Send the parcels that are packed, and hear the workers. Say whether any spoke."""
        with contextlib.suppress(BlockingIOError):
            self._bell.recv(4096)
            self._send_parcels()
        for count in range(_MOST_AT_ONCE):
            try:
                identity, *frames = self.server.socket.recv_multipart(zmq.NOBLOCK, copy=False)
            except zmq.Again:
                return count > 0
            if identity.bytes not in self._shunned:
                self._hear(identity.bytes, frames)
        return True

    def supervise(self) -> None:
        """Forget the workers that have gone quiet."""
        now = time.monotonic()
        self._shunned = {own: until for own, until in self._shunned.items() if until > now}
        for identity in [own for own, worker in self._workers.items() if now > worker.deadline]:
            self._lose(identity, "stopped answering")

    def _hear(self, identity: bytes, frames: list[zmq.Frame]) -> None:
        address, worker = str(frames[0].get("Peer-Address")), self._workers.get(identity)
        try:
            if str(frames[0].get("User-Id")).encode() not in self.server.clients:
                raise wire.WireError("its key is no longer among the clients")
            message = protocol.decode([frame.bytes for frame in frames[:3]])
            if isinstance(message, protocol.Hello):
                worker = self._greet(identity, address, message)
            elif not isinstance(message, protocol.Answer | protocol.Goodbye):
                raise wire.WireError(f"a worker does not send a {message.tag}")
            elif worker is not None and isinstance(message, protocol.Goodbye):
                worker.leaving = True
            elif worker is not None and isinstance(message, protocol.Answer):
                _take_answer(worker, message)
        except wire.WireError as error:
            self._refuse(identity, address, str(error))
            return
        if worker is not None and worker.lane is None:
            worker.deadline = time.monotonic() + _SILENCE_SECONDS
            if worker.leaving:
                log.info("the worker at %s has left", address)
                del self._workers[identity]
                self._tell(identity, protocol.encode(protocol.Goodbye()))

    def _greet(self, identity: bytes, address: str, hello: protocol.Hello) -> _Remote:
        worker = self._workers.get(identity)
        if worker is None:
            worker = _Remote(address, set(hello.models), self._pack, self._metrics)
            served = sum(map(worker.has, self.needs))
            if self.needs and not served:
                wanted = {model for models in self.needs for model in models.values()}
                names = sorted(f"{model.kind} with SHA-256 {model.digest[:12]}" for model in wanted)
                raise wire.WireError(f"the models differ: the daemon has {', '.join(names)}")
            log.info(
                "a worker at %s has joined, for %d of %d cameras", address, served, len(self.needs)
            )
            self._workers[identity] = worker
        self._tell(identity, protocol.encode(protocol.Verdict()))
        return worker

    def _refuse(self, identity: bytes, address: str, cause: str) -> None:
        if self._throttle.allows():
            log.warning("refused the worker at %s: %s", address, cause)
        self._metrics.workers_refused.inc()
        self._shunned[identity] = time.monotonic() + _SHUNNED_SECONDS
        self._tell(identity, protocol.encode(protocol.Verdict(cause)))
        if worker := self._workers.pop(identity, None):
            worker.release(None)

    def _lose(self, identity: bytes, fate: str) -> None:
        worker = self._workers.pop(identity)
        log.warning("the worker at %s %s", worker.address, fate)
        worker.release(None)

    def _pack(self, number: int, job: wire.Job, pixels: zmq.Frame) -> Future[Frames]:
        def pack() -> Frames:
            image = np.frombuffer(pixels.buffer, np.uint8).reshape(job.height, job.width, -1)
            parts = patches.cut(job, image, self._quality)
            return protocol.encode(protocol.Parcel(number, job, image.shape[2] == 3, parts))

        packing = self._packers.submit(pack)
        packing.add_done_callback(lambda _: self._ringer.send(b"!"))
        return packing

    def _send_parcels(self) -> None:
        for identity, worker in list(self._workers.items()):
            if (packing := worker.packing) is not None and packing.done():
                worker.packing = None
                if error := packing.exception():  # a side of over 65,500 pixels, say
                    worker.release(wire.Failed(f"{type(error).__name__} while compressing"))
                elif not self._tell(identity, packing.result()):
                    self._lose(identity, "has gone")

    def _tell(self, identity: bytes, frames: Frames) -> bool:
        """Send without waiting, and say whether the worker is still connected and reading."""
        try:
            self.server.socket.send_multipart([identity, *frames], zmq.NOBLOCK, copy=False)
        except zmq.ZMQError:
            return False
        return True


def _take_answer(worker: _Remote, answer: protocol.Answer) -> None:
    if worker.lane is not None and worker.packing is None and answer.number == worker.number:
        outcome = answer.outcome
        if isinstance(outcome, wire.Parsed):
            outcome = vetting.by_name(outcome, worker.lane.models)
        else:
            worker.benched_until = time.monotonic() + _BENCHED_SECONDS
        worker.release(outcome)

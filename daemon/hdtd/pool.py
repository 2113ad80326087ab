"""The workers that are the hub's own children."""

import logging
import math

import zmq

from hdtd import wire
from hdtd.errors import CommandError
from hdtd.lanes import Lane
from hdtd.metrics import Metrics
from hdtd.models import Models
from hdtd.seats import Seat
from hdtd.supervision import Child, Supervisor

log = logging.getLogger(__name__)

_WARM_UP_SECONDS = 300.0  # compiling the kernels, on a slow and busy machine
_FAILED_STARTS = 3


class _Worker(Seat):
    def __init__(
        self, supervisor: Supervisor, router: zmq.Socket[bytes], models: Models, metrics: Metrics
    ) -> None:
        super().__init__(metrics)
        self.child = Child(supervisor, "hdtd.worker", self._orders)
        self.ready = self.leaving = False
        self._router, self.models = router, models

    def has(self, models: Models) -> bool:
        return models.items() <= self.models.items()

    def serves(self, lane: Lane) -> bool:
        return self.has(lane.models)

    def _orders(self) -> wire.WorkerOrders:
        return wire.WorkerOrders(tuple(self.models))

    def _send(self, lane: Lane, job: wire.Job, pixels: zmq.Frame) -> None:
        self._router.send_multipart([self.child.identity, wire.encode(job), pixels], copy=False)
        self.child.expect_answer(lane.patience)


class Pool:
    """Keeps so many workers running. When the models change, new ones relieve the old.

    Attributes:
        warm: Whether all the first workers have become ready.
    """

    def __init__(self, supervisor: Supervisor, router: zmq.Socket[bytes], metrics: Metrics) -> None:
        self._supervisor, self._router, self._metrics = supervisor, router, metrics
        self._workers: list[_Worker] = []
        self._models: Models = {}
        self._size = self._failed_starts = 0
        self.warm = False
        self._trial: _Worker | None = None
        self._trial_fault: str | None = None

    @property
    def ready(self) -> int:
        """How many workers are warm."""
        return sum(worker.ready for worker in self._workers)

    def idle(self) -> list[Seat]:
        """Return the workers that can take a frame now."""
        return [own for own in self._workers if own.ready and not own.lane and not own.leaving]

    def can_load(self, models: Models) -> bool:
        """Try new models in one more worker. Call it until it says yes, or raises CommandError."""
        if self._trial_fault is not None:
            fault, self._trial_fault = self._trial_fault, None
            raise CommandError(fault)
        if self._trial is None and not models.items() <= self._models.items():
            self._trial = self._add(models)
        return self._trial is None or self._trial.ready

    def end_trial(self) -> None:
        """Give up on the models that were being tried."""
        if self._trial is not None:
            self._trial.leaving, self._trial = True, None

    def aim_for(self, models: Models, size: int) -> None:
        """Set which models the workers should have, and how many workers there should be."""
        self._models, self._size, self._trial = models, size, None
        for model in models.values():
            self._metrics.parse_duration.labels(model.kind)

    def hear(self, identity: bytes, message: wire.Message) -> None:
        """Take a message, which may be from a worker that has since been replaced."""
        worker = next((own for own in self._workers if own.child.identity == identity), None)
        if worker is None:
            return
        worker.child.expect_answer(math.inf)
        if isinstance(message, wire.Parsed | wire.Failed):
            worker.child.has_worked = True
            worker.release(message)
        elif isinstance(message, wire.Ready) and message.fault is None:
            worker.ready = True
        elif isinstance(message, wire.Ready):
            if worker is self._trial:
                self._fail_trial(str(message.fault))
            elif self.warm:
                log.error("a worker cannot start: %s", message.fault)
                worker.child.expect_answer(0)
            else:
                raise CommandError(message.fault)

    def supervise(self) -> None:
        """Replace the dead, start those that are missing, and dismiss those no longer needed."""
        for worker in list(self._workers):
            if fate := worker.child.reap():
                self._bury(worker, fate)
        regular = [own for own in self._workers if not own.leaving and own is not self._trial]
        # Those that are warm stay, if there are too many.
        fit = sorted((own for own in regular if own.has(self._models)), key=lambda own: -own.ready)
        fit = fit[: self._size] + [self._add(self._models) for _ in range(self._size - len(fit))]
        lacking = sum(not worker.ready for worker in fit)
        for worker in regular:
            if worker not in fit:
                worker.leaving = not (worker.ready and lacking > 0)
                lacking -= worker.ready
        for worker in list(self._workers):
            if worker.leaving and worker.lane is None:
                self._remove(worker)
            else:
                worker.child.start_if_due(answer_within=_WARM_UP_SECONDS)
        self.warm = self.warm or all(worker.ready for worker in fit)

    def close(self) -> None:
        """End every worker."""
        for worker in list(self._workers):
            self._remove(worker)

    def _add(self, models: Models) -> _Worker:
        self._workers.append(
            worker := _Worker(self._supervisor, self._router, models, self._metrics)
        )
        return worker

    def _remove(self, worker: _Worker) -> None:
        worker.child.dismiss(grace=0)
        self._workers = [own for own in self._workers if own is not worker]

    def _bury(self, worker: _Worker, fate: str) -> None:
        self._failed_starts += not worker.ready
        worker.ready, worker.models = False, self._models
        worker.release(None)
        if worker is self._trial:
            self._fail_trial(f"a worker with the new models {fate}")
        elif not self.warm and self._failed_starts >= _FAILED_STARTS:
            raise CommandError(f"workers cannot start: the last one {fate}")
        else:
            log.warning("a worker %s; restarting it", fate)
            self._metrics.worker_restarts.inc()

    def _fail_trial(self, fault: str) -> None:
        self.end_trial()
        self._trial_fault = fault

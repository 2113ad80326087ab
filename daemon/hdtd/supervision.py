"""Child processes: starting them, noticing when they die, stop or hang, and restarting them."""

import contextlib
import itertools
import logging
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable

from hdtd import wire

log = logging.getLogger(__name__)

_STABLE_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 4.0
_LONGEST_PAUSE_AFTER_WORK_SECONDS = 0.75
_GRACE_SECONDS = 1.0
_serials = itertools.count()

Process = subprocess.Popen[bytes]


class Supervisor:
    """Starts processes, and sees them out without ever waiting for one.

    A process that is stuck in a driver may outlast even SIGKILL, and must not keep its place.
    """

    def __init__(self, endpoint: str) -> None:
        self._endpoint = endpoint
        self._leaving: dict[Process, float] = {}

    def start(self, module: str, identity: bytes, orders: wire.Message) -> Process:
        """Start a module that calls `child.join_hub`."""
        # In a group of its own, so that Ctrl-C reaches only the hub, which ends things in order.
        # But in the hub's session: the kernel then wakes it if it is stopped when the hub dies.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, self._endpoint, identity.decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            process_group=0,
        )
        assert process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `Child.reap` will report the death
            process.stdin.write(wire.encode(orders).hex().encode() + b"\n")
        return process

    def end(self, process: Process, *, grace: float) -> None:
        """Send SIGTERM, and after so many seconds SIGKILL."""
        (process.terminate if grace else process.kill)()
        self._leaving[process] = time.monotonic() + grace

    def turn(self) -> None:
        """Kill the processes whose grace is over, and forget those that have gone."""
        for process, deadline in list(self._leaving.items()):
            if process.poll() is not None:
                assert process.stdin is not None
                process.stdin.close()
                del self._leaving[process]
            elif time.monotonic() > deadline:
                process.kill()

    def close(self) -> None:
        """Wait a little for the processes that were ended."""
        deadline = time.monotonic() + 1.5 * _GRACE_SECONDS
        while self._leaving and time.monotonic() < deadline:
            time.sleep(0.005)
            self.turn()


class Child:
    """One place for a process, refilled whenever its process dies.

    Attributes:
        identity: The present process's ZeroMQ identity, by which its predecessors' late messages
            are told from its own. Empty while there is none.
        has_worked: Set by the owner once the process has done its job, so that it is soon replaced.
    """

    def __init__(
        self, supervisor: Supervisor, module: str, orders: Callable[[], wire.Message]
    ) -> None:
        self.identity, self.has_worked = b"", False
        self._supervisor, self._module, self._orders = supervisor, module, orders
        self._process: Process | None = None
        self._started_at = self._start_after = self._pause = 0.0
        self._deadline = math.inf

    def start_if_due(self, *, answer_within: float) -> bool:
        """Start a process, unless there is one or the pause after the last is not over."""
        if self._process is not None or time.monotonic() < self._start_after:
            return False
        identity = f"child-{next(_serials)}".encode()
        try:
            self._process = self._supervisor.start(self._module, identity, self._orders())
        except OSError as error:  # out of memory or of processes; those that run can go on
            log.error("cannot start %s: %s; trying again", self._module, error.strerror)
            self._start_after = time.monotonic() + _LONGEST_PAUSE_SECONDS
            return False
        self.identity, self.has_worked, self._started_at = identity, False, time.monotonic()
        self.expect_answer(answer_within)
        return True

    def expect_answer(self, within: float) -> None:
        """Have the process killed unless this is called again within so many seconds."""
        self._deadline = time.monotonic() + within

    def reap(self) -> str | None:
        """If the process has died, stopped or hung, be rid of it and return what happened."""
        if self._process is None or (fate := self._fate(self._process)) is None:
            return None
        self.dismiss(grace=0)
        # One crash is mended at once; a run of them must not spin.
        if time.monotonic() - self._started_at > _STABLE_SECONDS:
            self._pause = 0.0
        longest = _LONGEST_PAUSE_AFTER_WORK_SECONDS if self.has_worked else _LONGEST_PAUSE_SECONDS
        self._start_after = time.monotonic() + min(self._pause, longest)
        self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE_SECONDS)
        return fate

    def dismiss(self, *, grace: float = _GRACE_SECONDS) -> None:
        """End the process, if there is one."""
        if self._process is not None:
            self._supervisor.end(self._process, grace=grace)
        self._process, self.identity = None, b""

    def _fate(self, process: Process) -> str | None:
        changed, status = os.waitpid(process.pid, os.WNOHANG | os.WUNTRACED)
        if not changed:
            return "stopped answering" if time.monotonic() > self._deadline else None
        if os.WIFSTOPPED(status):
            return f"was stopped by signal {os.WSTOPSIG(status)}"
        process.returncode = code = os.waitstatus_to_exitcode(status)
        return f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"

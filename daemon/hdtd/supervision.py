"""Child processes: starting them, noticing when they die or hang, and restarting them."""

import contextlib
import itertools
import math
import subprocess
import sys
import time
from collections.abc import Callable, Iterable

from hdtd import wire

_STABLE_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 4.0
_GRACE_SECONDS = 1.0
_serials = itertools.count()


class Child:
    """One place for a process, refilled whenever its process dies.

    Attributes:
        identity: The present process's ZeroMQ identity, by which its predecessors' late messages
            are told from its own. Empty while there is none.
    """

    def __init__(self, module: str, endpoint: str, orders: Callable[[], wire.Message]) -> None:
        self.identity = b""
        self._command = [sys.executable, "-P", "-m", module, endpoint]
        self._orders = orders
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._start_after = self._pause = 0.0
        self._deadline = math.inf
        self._hung = False

    def start_if_due(self, *, answer_within: float) -> None:
        """Start a process if there is none and the pause after the last is over."""
        if self._process is not None or time.monotonic() < self._start_after:
            return
        self.identity = f"child-{next(_serials)}".encode()
        # In a session of its own, so that Ctrl-C reaches only the hub, which ends things in order.
        self._process = subprocess.Popen(
            [*self._command, self.identity.decode()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `reap` will report the death
            self._process.stdin.write(wire.encode(self._orders()).hex().encode() + b"\n")
        self._started_at, self._hung = time.monotonic(), False
        self.expect_answer(answer_within)

    def expect_answer(self, within: float) -> None:
        """Have the process killed unless this is called again within so many seconds."""
        self._deadline = time.monotonic() + within

    def reap(self) -> str | None:
        """Kill a hung process. If the process has just ended, return how."""
        if self._process is None:
            return None
        status = self._process.poll()
        if status is None:
            if time.monotonic() > self._deadline:
                self._hung = True
                self._process.kill()
            return None
        self._forget()
        # One crash is mended at once; a run of them must not spin.
        if time.monotonic() - self._started_at > _STABLE_SECONDS:
            self._pause = 0.0
        self._start_after = time.monotonic() + self._pause
        self._pause = min(2 * self._pause + 0.25, _LONGEST_PAUSE_SECONDS)
        if self._hung:
            return "stopped answering"
        return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"

    def retire(self) -> None:
        """Ask the process to end, and start no other."""
        self._start_after = math.inf
        if self._process is not None:
            self._process.terminate()

    def wait(self, deadline: float) -> None:
        """Wait for a retired process until a monotonic time, then kill it."""
        if self._process is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(max(0.0, deadline - time.monotonic()))
            self._process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):  # stuck in a driver, say
                self._process.wait(_GRACE_SECONDS / 2)
            self._forget()

    def _forget(self) -> None:
        assert self._process is not None
        assert self._process.stdin is not None
        self._process.stdin.close()
        self._process, self.identity = None, b""


def stop_all(children: Iterable[Child]) -> None:
    """End every process: by SIGTERM, and a second later by SIGKILL."""
    deadline = time.monotonic() + _GRACE_SECONDS
    children = list(children)
    for child in children:
        child.retire()
    for child in children:
        child.wait(deadline)

"""Logging that cannot hold up the frames or flood the disk."""

import contextlib
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Iterator

_MOST_WAITING = 1000
_FLUSH_SECONDS = 0.5
_QUIET_SECONDS = 10.0
_STDERR = 2


class Throttle:
    """Lets a line through now and then, for a fault that a peer can repeat at will."""

    def __init__(self) -> None:
        self._allowed_at = -math.inf

    def allows(self) -> bool:
        """Say whether to log it this time."""
        if allowed := time.monotonic() - self._allowed_at >= _QUIET_SECONDS:
            self._allowed_at = time.monotonic()
        return allowed


class _Background(logging.Handler):
    """Writes on a thread. While standard error is blocked, lines wait, and then are dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._dropped = 0
        self._thread = threading.Thread(target=self._write_all, name="log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= _MOST_WAITING:
            self._dropped += 1
            return
        if self._dropped:
            self._lines.put(f"{self._dropped} lines were lost while the log was blocked")
            self._dropped = 0
        self._lines.put(self.format(record))

    def close(self) -> None:
        self._lines.put(None)
        self._thread.join(_FLUSH_SECONDS)
        super().close()

    def _write_all(self) -> None:
        # Not through sys.stderr: Python cannot exit while a thread is blocked inside that.
        for line in iter(self._lines.get, None):
            with contextlib.suppress(OSError):  # a full disk, or a reader that has gone
                os.write(_STDERR, f"{line}\n".encode(errors="backslashreplace"))


@contextlib.contextmanager
def background_logging() -> Iterator[None]:
    """For the length of the block, let no caller of `logging` wait on standard error."""
    root, handler = logging.getLogger(), _Background()
    (usual,) = root.handlers
    handler.formatter, handler.filters = usual.formatter, usual.filters
    root.handlers = [handler]
    try:
        yield
    finally:
        root.handlers = [usual]
        handler.close()

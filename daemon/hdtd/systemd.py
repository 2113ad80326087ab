"""Telling systemd how the daemon is, by the protocol of sd_notify(3)."""

import contextlib
import math
import os
import socket
import time


class Notifier:
    """Does nothing unless a service manager asked to be told."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        limit = os.environ.get("WATCHDOG_USEC", "")
        self._interval = int(limit) / 4e6 if limit.isdecimal() else math.inf
        self._reassured_at = time.monotonic()

    def ready(self) -> None:
        """Say that starting or reloading is over."""
        self._send("READY=1")

    def reloading(self) -> None:
        """Say that reloading has begun."""
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        """Say that stopping has begun."""
        self._send("STOPPING=1")

    def reassure(self, now: float) -> None:
        """Tell the watchdog, if it is time to, that the hub's loop still turns."""
        if now - self._reassured_at >= self._interval:
            self._reassured_at = now
            self._send("WATCHDOG=1")

    def _send(self, news: str) -> None:
        if self._address:
            # The manager acts on silence itself, and must never hold up the frames.
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager,
            ):
                manager.sendto(news.encode(), socket.MSG_DONTWAIT, self._address)

"""What every child process does first: take its orders, and arrange to die with the hub."""

import ctypes
import os
import signal
import sys
import threading

import zmq

_PR_SET_PDEATHSIG = 1


def join_hub() -> tuple[zmq.Socket[bytes], bytes]:
    """Connect to the endpoint, under the identity, that the arguments give; return the orders.

    The orders come on standard input, which keeps passwords out of the process list.
    """
    endpoint, identity = sys.argv[1:]
    if sys.platform == "linux":  # this ends even a process that is stopped, or stuck with the GIL
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    line = sys.stdin.readline()
    if not line:
        sys.exit(1)
    # Leaving by an exception closes the source, so that a camera frees its session at once.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload may be sent to the whole service
    threading.Thread(target=_exit_when_input_closes, daemon=True).start()
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    socket.identity, socket.linger, socket.sndhwm = identity.encode(), 0, 8
    socket.connect(endpoint)
    return socket, bytes.fromhex(line)


def _exit_when_input_closes() -> None:
    # The pipe closes however the hub dies, even by SIGKILL, on Linux and macOS alike.
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)

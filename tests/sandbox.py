"""What a container or a hardened service gives a program, made with namespaces.

Files in deploy/ can then be run as they are, with their own paths, ports and host names.
"""

import contextlib
import ctypes
import os
import subprocess
import sys
from pathlib import Path

import psutil

from monitoring import DEPLOY, logged
from programs import need, need_namespaces
from running import PATIENCE

_CLONE_NEWNET = 0x40000000
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/sys", "/etc/ld.so.cache", "/etc/alternatives")


@contextlib.contextmanager
def private_network():
    """Move this thread, and all that it starts, to a network that has nothing but loopback."""
    ip, libc = need_namespaces(), ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as home:
        assert libc.unshare(_CLONE_NEWNET) == 0
        try:
            subprocess.run([ip, "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0


class Sandbox:
    """A read-only root with this Python at /opt/hdtd, for a user with no privileges and no home.

    Args:
        folder: For its files on this side.
        environment: All of its variables, but for the path to the code under test.
        writable: The paths that it gets as empty folders.
        readable: Files or folders by the path at which it sees them.
        hosts: Names that it finds at 127.0.0.1.
        cwd: Where its programs start.
    """

    def __init__(self, folder, environment, *, writable=(), readable=None, hosts=(), cwd="/"):
        self._folder, self._environment = folder, environment
        self._options = ["--unshare-user", "--uid", "10001", "--gid", "10001", "--die-with-parent"]
        self._options += ["--unshare-pid", "--as-pid-1", "--proc", "/proc", "--dev", "/dev"]
        folder.mkdir()
        (folder / "hosts").write_text(f"127.0.0.1 localhost {' '.join(hosts)}\n")
        for path in writable:
            self.outside(path).mkdir(parents=True)
            self._options += ["--bind", self.outside(path), path]
        own = (*_SYSTEM, sys.prefix, sys.base_prefix, DEPLOY.parent)
        mounts = {path: path for path in own if Path(path).exists()}
        mounts |= {"/opt/hdtd": sys.prefix, "/etc/hosts": folder / "hosts", **(readable or {})}
        for path, source in mounts.items():
            self._options += ["--ro-bind", source, path]
        self._options += ["--remount-ro", "/", "--chdir", cwd]

    def outside(self, path):
        """Return where this side sees one of its writable paths."""
        return self._folder / "root" / path.lstrip("/")

    def run(self, *command):
        return subprocess.run(
            **self._call(command), capture_output=True, text=True, timeout=2 * PATIENCE
        )

    @contextlib.contextmanager
    def serve(self, *command):
        """Run a server, and afterwards require that SIGTERM ends it well."""
        call = self._call(command)
        with logged(call["args"], self._folder / "log", env=call["env"]) as process:
            process.main = lambda: psutil.Process(process.pid).children()[0]
            yield process
            process.main().terminate()
            assert process.wait(PATIENCE) == 0, (self._folder / "log").read_text()

    def _call(self, command):
        source = os.pathsep.join(map(str, (DEPLOY.parent, DEPLOY.parent / "daemon")))
        return {
            "args": [need("bwrap"), *self._options, *command],
            "env": self._environment | {"PYTHONPATH": source},
        }

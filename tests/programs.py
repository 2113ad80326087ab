"""Finding the outside programs that tests run. `.ci/run` installs them all."""

import os
import shutil
import subprocess

import pytest


def need(name, *aliases):
    """Return a program's path, or skip the test on a machine without it."""
    folders = os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])
    for candidate in (name, *aliases):
        if path := shutil.which(candidate, path=folders):
            return path
    return pytest.skip(f"{name} is not installed")


def need_namespaces():
    """Skip the test unless it may make network namespaces. Return the path of `ip`."""
    ip = need("ip")
    if subprocess.run([need("unshare"), "--net", "true"], capture_output=True).returncode:
        pytest.skip("network namespaces need root, and CAP_SYS_ADMIN in a container")
    return ip

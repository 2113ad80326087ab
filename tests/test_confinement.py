"""What the daemon needs of its machine: no writable install or home, and no unnamed address."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import psutil
import pytest

import hdtcore
import hdtd
from hdtcore import compiling
from programs import need
from roadside import Broker, live_camera, webhook
from running import (
    ANY_PORT_OPTIONS,
    ANY_PORTS,
    HDTD,
    PATIENCE,
    camera,
    json_lines,
    unprivileged,
    until,
)
from scenery import scene


def addresses(calls):
    found = re.findall(r"\{sa_family=(\w+), ([^}]*)\}", "".join(calls))
    return {address for family, address in found if family not in ("AF_UNIX", "AF_NETLINK")}


def test_the_daemon_connects_only_to_what_is_named(tmp_path, parser, faces):
    config, trace = tmp_path / "hdtd.toml", tmp_path / "trace"
    tracing = [need("strace"), "-f", "-qq", "--seccomp-bpf", "-s0", "-o", trace]
    tracing += ["-e", "trace=connect,sendto,sendmsg,sendmmsg,getsockname,execve"]
    with live_camera() as source, webhook() as receiver, Broker(tmp_path) as broker:
        source.picture, heard = scene(), broker.listen("hdtd/#")
        config.write_text(
            ANY_PORTS
            + camera(source.url, parsers=["plates", "faces"])
            + f"[webhooks.own]\nurl = '{receiver.url}'\nsecret = 'long enough'\n"
            + f"[mqtt]\nhost = '127.0.0.1'\nport = {broker.port}\n"
        )
        # A proxy that the environment suggests is not named by the configuration either.
        with webhook() as proxy:
            proxies = {"http_proxy": proxy.url, "https_proxy": proxy.url, "no_proxy": ""}
            tracer = psutil.Popen([*tracing, *HDTD, "run", config], env=os.environ | proxies)
            try:
                until(lambda: receiver.taken and any("vehicle" in own.topic for own in heard))
            finally:
                for daemon in tracer.children():
                    daemon.terminate()
                assert tracer.wait(PATIENCE) == 0

    calls = trace.read_text().splitlines()
    assert sum(" execve(" in call for call in calls) == 3, "the hub, a worker and a capture"
    # The MQTT client wakes its thread by a connection to a port of its own.
    own = addresses(call for call in calls if "getsockname" in call)
    assert addresses(calls) - own == {
        f'sin_port=htons({port}), sin_addr=inet_addr("127.0.0.1")'
        for port in (source.server_port, receiver.server_port, broker.port)
    }


@pytest.fixture
def read_only(tmp_path, parser):
    """Return a way to run hdtd from a locked copy, with a locked home, and the one open folder."""
    install, temporary = tmp_path / "install", tmp_path / "tmp"
    for package in (hdtcore, hdtd):
        shutil.copytree(Path(package.__file__).parent, install / package.__name__)
    # As if compiled while it was installed, which spares this test the wait.
    kernels = install / compiling._IN_PACKAGE.relative_to(Path(hdtcore.__file__).parents[1])
    shutil.copytree(compiling.cache_folder(), kernels, dirs_exist_ok=True)
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    temporary.mkdir()
    settings = {"HOME": install, "TMPDIR": temporary, "PYTHONPATH": install}

    def run(*arguments):
        return subprocess.run(
            [*unprivileged(), *HDTD, *arguments],
            env=settings | {"PATH": os.environ["PATH"]},
            cwd=install,
            capture_output=True,
            text=True,
            timeout=300,
        )

    yield run, temporary
    subprocess.run(["chmod", "-R", "u+w", install], check=True)


def test_a_read_only_install_with_no_writable_home_runs(read_only, clip):
    run, temporary = read_only
    daemon = run("run", "--source", clip, *ANY_PORT_OPTIONS)
    assert daemon.returncode == 0, daemon.stderr
    assert f"events are kept in {temporary}" in daemon.stderr
    assert json_lines(run("events").stdout)
    modes = {path.name.split("-")[1]: path.stat().st_mode & 0o777 for path in temporary.iterdir()}
    assert modes == {"cache": 0o700, "state": 0o700}


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "zmq", "rich"}),
        (["parse", "picture.jpg"], {"av", "aiohttp", "zmq"}),
    ],
    ids=["help", "parse"],
)
def test_a_short_command_imports_nothing_slow_in_vain(tmp_path, parser, arguments, unwanted):
    cv2.imwrite(tmp_path / "picture.jpg", scene())
    command = [sys.executable, "-X", "importtime", "-m", "hdtd", *arguments]
    timings = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in timings.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & unwanted

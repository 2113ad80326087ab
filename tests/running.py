"""Running the real command line and daemon, on loopback."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request

import msgpack
from prometheus_client.parser import text_string_to_metric_families

from hdtd.commands.watch import subscription
from hdtd.events.store import kind_of
from programs import need

HDTD = [sys.executable, "-m", "hdtd"]
ANY_PORTS = '[publish]\nbind = "tcp://127.0.0.1:0"\n[http]\nbind = "127.0.0.1:0"\n'
ANY_PORT_OPTIONS = ["--publish", "tcp://127.0.0.1:0", "--http", "127.0.0.1:0"]
ONE_WORKER = "[daemon]\nworkers = 1\n"
PATIENCE = 60
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def hdtd(*arguments, timeout=120):
    return subprocess.run(
        [*HDTD, *map(str, arguments)], capture_output=True, text=True, timeout=timeout
    )


def unprivileged():
    """Return a prefix for a command that files' modes must bind, as they do not bind root."""
    return [] if os.geteuid() else [need("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def processes():
    """Return the pid, parent and command line of every process that is not a zombie."""
    listing = subprocess.check_output(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], text=True)
    rows = [line.split(None, 3) for line in listing.splitlines()]
    return [(int(row[0]), int(row[1]), row[-1]) for row in rows if not row[2].startswith("Z")]


def alive(pids):
    return {pid for pid, _, _ in processes()} & set(pids)


class Running:
    def __init__(self, process, log, url):
        self.process, self.log, self.url = process, log, url
        self.endpoint = self.socket = None
        self.messages = []

    def wait_for(self, kind, test=lambda message: True):
        """Return the next message of a type that passes a test. All are kept in `messages`."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if self.socket.poll(100):
                topic, body = self.socket.recv_multipart()
                message = msgpack.unpackb(body)
                assert (
                    topic.decode()
                    == f"{message['type']}/{message.get('camera') or message['link']}/"
                )
                self.messages.append(message)
                if message["type"] == kind and test(message):
                    return message
        raise AssertionError(f"no such {kind} message; the log is:\n{self.log.read_text()}")

    def wait_for_fresh_frame(self, camera=None):
        now = time.time()
        return self.wait_for(
            "frame", lambda own: own["captured_at"] > now and camera in (None, own["camera"])
        )

    def events(self):
        """Return the kinds of those that have come: confirmed, ended or access."""
        return [kind_of(own) for own in self.messages if own["type"] in ("vehicle", "access")]

    def get(self, path):
        try:
            with DIRECT.open(self.url + path, timeout=10) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def metrics(self, camera=None):
        """Return each metric's sum over its labels, leaving out other cameras if one is given."""
        totals = {}
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                if camera is None or sample.labels.get("camera", camera) == camera:
                    totals[sample.name] = totals.get(sample.name, 0) + sample.value
        return totals

    def children(self, module="hdtd."):
        return [
            pid
            for pid, parent, command in processes()
            if parent == self.process.pid and module in command
        ]


@contextlib.contextmanager
def daemon(folder, settings, ports=ANY_PORTS, *, prefix=(), arguments=(), keys=None):
    config, log = folder / "hdtd.toml", folder / "log"
    config.write_text(ports + settings)
    with log.open("w") as errors:
        process = subprocess.Popen(
            [*prefix, *HDTD, "run", config, *arguments], stderr=errors, start_new_session=True
        )
    try:
        pattern = r"publishing on (\S+), metrics at (\S+)/metrics"
        found = until(lambda: re.search(pattern, log.read_text()) or process.poll() is not None)
        assert found is not True, log.read_text()
        running = Running(process, log, found[2])
        with subscription(found[1], [""], keys) as running.socket:
            running.endpoint = found[1]
            yield running
    finally:
        process.terminate()
        process.wait(PATIENCE)


def camera(source, name="gate", **settings):
    lines = [
        f"{key} = {json.dumps(value)}" for key, value in {"source": str(source), **settings}.items()
    ]
    return "\n".join([f"[cameras.{name}]", *lines, ""])


VARYING = {"run_id", "published_at", "captured_at", "camera", "first_seen", "last_seen"}
VARYING |= {"event_id", "stored", "snapshot"}


def results(messages):
    return [
        {key: value for key, value in message.items() if key not in VARYING}
        # Events come through the store, and so a little after their frames.
        for message in sorted(messages, key=lambda message: message["type"])
        if message["type"] != "status"
    ]

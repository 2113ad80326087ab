"""A real Prometheus, and the files in deploy/."""

import contextlib
import json
import subprocess
import urllib.parse
from pathlib import Path

import yaml

from running import DIRECT, PATIENCE, until

DEPLOY = Path(__file__).parents[1] / "deploy"


def shipped(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def prometheus_api(url, path, **parameters):
    with DIRECT.open(f"{url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as response:
        return json.load(response)["data"]


@contextlib.contextmanager
def logged(command, log, **options):
    """Run a server. `said` returns its log, and fails the test with that if the server has died."""

    def said():
        assert process.poll() is None, log.read_text()
        return log.read_text()

    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    process.said, process.says = said, lambda words: until(lambda: words in said())
    try:
        yield process
    finally:
        process.terminate()
        process.wait(PATIENCE)

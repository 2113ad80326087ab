"""`hdtd run`: the daemon, from a file or from the command line's settings."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hdtd.config import Config, load_config, make_config
from hdtd.daemon import Daemon
from hdtd.logs import background_logging
from hdtd.shards import Shard

log = logging.getLogger(__name__)


def run_file(path: Path, shard: str | None) -> None:
    """Run a file, or the part of it that `--shard` names, and read it again on SIGHUP."""
    part = None if shard is None else Shard.parse(shard)

    def read() -> Config:
        whole = load_config(path)
        if part is None:
            return whole
        config = part.of(whole)
        log.info("shard %s: %d of %d cameras", shard, len(config.cameras), len(whole.cameras))
        return config

    _run(read(), read)


def run_settings(settings: dict[str, Any]) -> None:
    """Run settings in the shape of a file's."""
    _run(make_config(settings), None)


def _run(config: Config, read_again: Callable[[], Config] | None) -> None:
    with background_logging(), Daemon(config, read_again) as daemon:
        daemon.run()

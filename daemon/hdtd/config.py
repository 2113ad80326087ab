"""The TOML configuration, typed and checked before anything starts."""

import functools
import logging
import math
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import (
    Field,
    ValidationError,
    model_validator,
)

from hdtcore.folders import can_write, home_folder, private_folder
from hdtd.camera import Camera, blank_passwords
from hdtd.errors import UsageError
from hdtd.models import Models, describe
from hdtd.sections import (
    FilePath,
    Link,
    ListSection,
    Mqtt,
    Name,
    PrivacySection,
    Section,
    StoreSection,
    Webhook,
    expect_name,
)
from hdtd.sockets import PublishSection, RemoteWorkersSection
from hdtd.web.settings import HttpSection


class DaemonSection(Section, frozen=True):
    """`[daemon]`."""

    workers: Annotated[int, Field(ge=0, le=256, strict=True)] | None = None
    state_dir: FilePath | None = None
    site: Name = "local"


class Config(Section, frozen=True):
    """The whole file."""

    daemon: DaemonSection = DaemonSection()
    publish: PublishSection = PublishSection()
    http: HttpSection = Field({}, validate_default=True)  # which reads the environment
    remote_workers: RemoteWorkersSection | None = None
    cameras: dict[Name, Camera] = {}
    lists: dict[Name, ListSection] = {}
    store: StoreSection = StoreSection()
    privacy: PrivacySection = PrivacySection()
    webhooks: dict[Name, Webhook] = {}
    mqtt: Mqtt | None = None
    links: dict[Name, Link] = {}

    @model_validator(mode="after")
    def _some_camera(self) -> "Config":
        if not self.cameras:
            raise ValueError("no cameras; add a [cameras.NAME] table with a source")
        return self

    @model_validator(mode="after")
    def _some_worker(self) -> "Config":
        if self.daemon.workers == 0 and self.remote_workers is None:
            raise ValueError("daemon.workers: 0 needs a [remote_workers] table")
        return self

    @model_validator(mode="after")
    def _names_exist(self) -> "Config":
        for name, camera in self.cameras.items():
            for wanted in camera.access.lists if camera.access else ():
                expect_name(f"cameras.{name}.access.lists", wanted, self.lists)
        readers = [name for name, camera in self.cameras.items() if camera.reads_plates]
        for name, link in self.links.items():
            for camera_name in link.cameras:
                site = re.fullmatch(r"([\w.-]+)/[\w.-]+", camera_name)
                if site is None:
                    expect_name(f"links.{name}", camera_name, readers)
                elif self.mqtt is None or site[1] == self.daemon.site:
                    raise ValueError(
                        f"links.{name}: {camera_name!r} needs [mqtt], and another site"
                    )
        return self

    @property
    def remote_cameras(self) -> list[list[str]]:
        """The site and name of each other daemon's camera that a link uses."""
        names = {camera for link in self.links.values() for camera in link.cameras}
        return [name.split("/") for name in sorted(names - self.cameras.keys())]

    @property
    def state_dir(self) -> Path:
        """As set, or else the user's."""
        return self.daemon.state_dir or default_state_dir()

    @property
    def workers(self) -> int:
        """As set, or else one for each camera up to the CPUs: a camera has one frame in flight."""
        if self.daemon.workers is not None:
            return self.daemon.workers
        return min(len(self.cameras) or 1, available_cpus())

    def models(self) -> Models:
        """Describe every camera's models, as their files are now."""
        return {name: describe(name) for own in self.cameras.values() for name in own.parsers}


def default_state_dir() -> Path:
    """Return where this user's state is kept: at home, or with no home among temporary files."""
    folder = home_folder(platformdirs.user_state_path)
    if folder and (can_write(folder) or os.path.lexists(folder)):
        return folder
    return _temporary_state_dir()


@functools.cache  # so that it warns once
def _temporary_state_dir() -> Path:
    folder = private_folder("state")
    logging.getLogger(__name__).warning(
        "no home folder can be written, so events are kept in %s, which a reboot may clear; "
        "set daemon.state_dir or --state-dir",
        folder,
    )
    return folder


def load_config(path: Path, *, logins: bool = True) -> Config:
    """Read and check a file. Paths in it are relative to its folder.

    A command that opens no camera passes `logins=False`, and then needs none of their passwords.
    """
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; expected a TOML file") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
    if not logins:
        blank_passwords(settings.get("cameras"))
    return make_config(settings, origin=path)


def make_config(settings: dict[str, Any], *, origin: Path | None = None) -> Config:
    """Check settings, which came from the file at `origin` or else from the command line."""
    try:
        return Config.model_validate(settings, context=origin and origin.parent)
    except ValidationError as error:
        # Only places and causes: pydantic's own text repeats the values, passwords among them.
        faults = []
        for fault in error.errors():
            keys = [str(key) for key in fault["loc"] if key != "[key]"]
            place = ".".join(keys if origin else keys[-1:])
            cause = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{place}: {cause}" if place else cause)
        text = "; ".join(faults)
        raise UsageError(f"{origin}: {text}" if origin else text) from None


def available_cpus(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Return the CPUs that this process may use, by its affinity and its container's quota."""
    count = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # v2, v1
        if all((cgroups / name).exists() for name in files):
            quota, period = " ".join((cgroups / name).read_text() for name in files).split()
            if quota.isdecimal():
                count = min(count, math.ceil(int(quota) / int(period)))
    return count

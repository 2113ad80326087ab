"""The TOML configuration, typed and checked before anything starts."""

import math
import os
import re
import tomllib
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import platformdirs
from pydantic import (
    AwareDatetime,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hdtcore import ModelError
from hdtcore.models.archive import SHIPPED, read_archive
from hdtcore.plates.formats import Format, formats_for
from hdtcore.tracking.zones import Layout, Line, Zone
from hdtd.defaults import HTTP_BIND, PUBLISH_BIND
from hdtd.errors import UsageError
from hdtd.sections import (
    AccessSection,
    FilePath,
    LineSection,
    Link,
    ListSection,
    Mqtt,
    Name,
    PrivacySection,
    Section,
    StoreSection,
    Texts,
    Webhook,
    ZoneSection,
    base_folder,
    host_and_port,
)
from hdtd.sources import Source


def _source(value: object, info: ValidationInfo) -> Source:
    if type(value) not in (str, int):
        raise ValueError("expected a URL, a webcam's index or a file")
    return Source.parse(str(value), base_folder(info))


def _size(value: object) -> tuple[int, int] | None:
    """Take "640x480" or [640, 480]."""
    sides = re.fullmatch(r"\W*([1-9]\d{1,3})\s*[xX\u00d7*,]\s*([1-9]\d{1,3})\W*", str(value))
    if value is not None and not sides:
        raise ValueError(f'expected a width and a height, such as "640x480", got {value!r}')
    return sides and (int(sides[1]), int(sides[2]))


class DaemonSection(Section, frozen=True):
    """`[daemon]`."""

    workers: Annotated[int, Field(ge=1, le=256, strict=True)] | None = None
    state_dir: FilePath | None = None
    site: Name = "local"


class PublishSection(Section, frozen=True):
    """`[publish]`."""

    bind: str = PUBLISH_BIND

    @field_validator("bind")
    @classmethod
    def _endpoint(cls, bind: str) -> str:
        if not bind.startswith(("tcp://", "ipc://")):
            raise ValueError(f"expected tcp://HOST:PORT or ipc://PATH, got {bind!r}")
        if bind.startswith("tcp://"):
            host_and_port(bind.removeprefix("tcp://"))
        return bind


class HttpSection(Section, frozen=True):
    """`[http]`."""

    bind: str = HTTP_BIND

    @field_validator("bind")
    @classmethod
    def _address(cls, bind: str) -> str:
        host_and_port(bind)
        return bind


class Camera(Section, frozen=True):
    """`[cameras.NAME]`."""

    source: Annotated[Source, BeforeValidator(_source)]
    parsers: tuple[str, ...] = ("plates",)
    loop: bool = False
    start_time: AwareDatetime | None = None
    size: Annotated[tuple[int, int] | None, BeforeValidator(_size)] = None
    fps: Annotated[float, Field(gt=0, le=1000, strict=True)] | None = None
    mirror: bool = False
    smoothing: bool = True
    countries: Texts = ()
    patterns: Texts = ()
    zones: dict[Name, ZoneSection] = {}
    lines: dict[Name, LineSection] = {}
    access: AccessSection | None = None

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each parser's kind."""
        return {parser: read_archive(parser).kind for parser in self.parsers}

    @property
    def reads_plates(self) -> bool:
        """Whether one of its parsers is of plates."""
        return "plates" in self.kinds.values()

    @property
    def formats(self) -> tuple[Format, ...]:
        """Those of its countries and patterns."""
        return formats_for(self.countries, self.patterns)

    @property
    def layout(self) -> Layout:
        """Its zones and lines."""
        return Layout(
            [Zone(name, zone.polygon, zone.exclude) for name, zone in self.zones.items()],
            [
                Line(name, *own.points, own.forward, own.backward)
                for name, own in self.lines.items()
            ],
        )

    @property
    def feed(self) -> Source:
        """The source, with the settings that capture needs."""
        return replace(self.source, size=self.size, fps=self.fps, mirror=self.mirror)

    @field_validator("parsers", mode="before")
    @classmethod
    def _models(cls, value: object, info: ValidationInfo) -> list[str]:
        names = [value] if isinstance(value, str) else value
        if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
            raise ValueError('expected a list of one or more names, such as ["plates"]')
        models = [
            name.lower() if name.lower() in SHIPPED else str(base_folder(info) / name)
            for name in names
        ]
        try:
            kinds = [read_archive(model).kind for model in models]
        except ModelError as error:
            raise ValueError(str(error)) from error
        if twice := [kind for kind in kinds if kinds.count(kind) > 1 and kind != "objects"]:
            raise ValueError(f"expected one parser of each kind but objects, got two of {twice[0]}")
        return list(dict.fromkeys(models))

    @model_validator(mode="after")
    def _settings_fit_the_source(self) -> "Camera":
        if self.source.live and (self.loop or self.start_time):
            raise ValueError("loop and start_time are for files, and this source is live")
        if self.source.kind != "webcam" and (self.size or self.fps):
            raise ValueError(
                f"size and fps are for webcams, and this source is a {self.source.kind}"
            )
        if self.mirror and self.reads_plates:
            raise ValueError("mirror would reverse the plates' text; leave out one or the other")
        if self.loop and self.start_time:
            raise ValueError("give loop or start_time, not both: each pass would repeat the times")
        return self

    @model_validator(mode="after")
    def _traffic_settings_fit(self) -> "Camera":
        layout = self.layout
        if (self.formats or layout.zones or layout.lines or self.access) and not self.reads_plates:
            raise ValueError("countries, patterns, zones, lines and access need a parser of plates")
        if self.access is not None:
            _expect(
                "access.zone", self.access.zone, [z.name for z in layout.zones if not z.exclude]
            )
            ways = [way for line in layout.lines for way in (line.forward, line.backward)]
            _expect("access.direction", self.access.direction, ways)
        return self


def _expect(setting: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        choice = f"expected one of {', '.join(known)}" if known else "none is defined"
        raise ValueError(f"{setting}: no {name!r}; {choice}")


class Config(Section, frozen=True):
    """The whole file."""

    daemon: DaemonSection = DaemonSection()
    publish: PublishSection = PublishSection()
    http: HttpSection = HttpSection()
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
    def _names_exist(self) -> "Config":
        for name, camera in self.cameras.items():
            for wanted in camera.access.lists if camera.access else ():
                _expect(f"cameras.{name}.access.lists", wanted, self.lists)
        readers = [name for name, camera in self.cameras.items() if camera.reads_plates]
        for name, link in self.links.items():
            for camera_name in link.cameras:
                site = re.fullmatch(r"([\w.-]+)/[\w.-]+", camera_name)
                if site is None:
                    _expect(f"links.{name}", camera_name, readers)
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
        return self.daemon.workers or min(len(self.cameras), available_cpus())


def default_state_dir() -> Path:
    """Return where this user's state is kept."""
    return platformdirs.user_state_path("hdtd")


def load_config(path: Path) -> Config:
    """Read and check a file. Paths in it are relative to its folder."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text; expected a TOML file") from error
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from error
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

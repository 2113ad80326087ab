"""The TOML configuration, typed and checked before anything starts."""

import difflib
import math
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hdtcore import ModelError
from hdtcore.models.archive import SHIPPED, read_archive
from hdtd.defaults import HTTP_BIND, PUBLISH_BIND
from hdtd.errors import UsageError
from hdtd.sources import Source


def _base(info: ValidationInfo) -> Path:
    return Path(info.context or ".")


def _source(value: object, info: ValidationInfo) -> Source:
    if type(value) not in (str, int):
        raise ValueError("expected a URL, a webcam's index or a file")
    return Source.parse(str(value), _base(info))


def _size(value: object) -> tuple[int, int] | None:
    """Take "640x480" or [640, 480]."""
    sides = re.fullmatch(r"\W*([1-9]\d{1,3})\s*[xX\u00d7*,]\s*([1-9]\d{1,3})\W*", str(value))
    if value is not None and not sides:
        raise ValueError(f'expected a width and a height, such as "640x480", got {value!r}')
    return sides and (int(sides[1]), int(sides[2]))


def _camera_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise ValueError(
            "expected a name of up to 64 letters, digits, dots, hyphens and underscores"
        )
    return name


def host_and_port(address: str) -> tuple[str, int]:
    """Split HOST:PORT, where an IPv6 host is in brackets. Port 0 asks for any free one."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:/\s]+)):(\d{1,5})", address)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"expected HOST:PORT, with a port up to 65535, got {address!r}")
    return match[1] or match[2], int(match[3])


class Section(BaseModel, frozen=True, extra="forbid"):
    """A table of the file."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            raise ValueError(f"expected a table with the keys {', '.join(cls.model_fields)}")
        for key in table:
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                advice = (
                    f"did you mean {near[0]!r}?"
                    if near
                    else f"expected {', '.join(cls.model_fields)}"
                )
                raise ValueError(f"unknown key {key!r}; {advice}")
        return table


class DaemonSection(Section, frozen=True):
    """`[daemon]`."""

    workers: Annotated[int, Field(ge=1, le=256, strict=True)] | None = None
    state_dir: Path | None = None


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
            name.lower() if name.lower() in SHIPPED else str(_base(info) / name) for name in names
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
        if self.mirror and any(read_archive(model).kind == "plates" for model in self.parsers):
            raise ValueError("mirror would reverse the plates' text; leave out one or the other")
        if self.loop and self.start_time:
            raise ValueError("give loop or start_time, not both: each pass would repeat the times")
        return self


class Config(Section, frozen=True):
    """The whole file."""

    daemon: DaemonSection = DaemonSection()
    publish: PublishSection = PublishSection()
    http: HttpSection = HttpSection()
    cameras: dict[Annotated[str, AfterValidator(_camera_name)], Camera] = {}

    @model_validator(mode="after")
    def _some_camera(self) -> "Config":
        if not self.cameras:
            raise ValueError("no cameras; add a [cameras.NAME] table with a source")
        return self

    @property
    def workers(self) -> int:
        """As set, or else one for each camera up to the CPUs: a camera has one frame in flight."""
        return self.daemon.workers or min(len(self.cameras), available_cpus())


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

"""One camera's table of the configuration."""

import re
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hdtcore import ModelError
from hdtcore.models.archive import SHIPPED
from hdtcore.plates.formats import Format, formats_for
from hdtcore.tracking.zones import Layout, Line, Zone
from hdtd import credentials
from hdtd.models import describe
from hdtd.sections import (
    AccessSection,
    FilePath,
    LineSection,
    Name,
    Section,
    Texts,
    ZoneSection,
    base_folder,
    expect_name,
)
from hdtd.sources import Source

_PASSWORD_KEYS = ("password", "password_env", "password_file")


def _source(value: object, info: ValidationInfo) -> Source:
    if type(value) not in (str, int):
        raise ValueError("expected a URL, a webcam's index or a file")
    source, earlier = Source.parse(str(value), base_folder(info)), info.data
    if not earlier.keys() >= {"username", *_PASSWORD_KEYS}:  # one of them has its own error
        return source
    username, password = earlier["username"], _password(earlier)
    if source.kind == "stream":
        return replace(source, address=credentials.with_login(source.address, username, password))
    if username is not None or password is not None:
        raise ValueError(f"a username and password are for URLs, and this is a {source.kind}")
    return source


def _password(settings: dict[str, Any]) -> str | None:
    """Read it now, so that a changed password makes a changed camera."""
    typed, variable, path = (settings[key] for key in _PASSWORD_KEYS)
    if sum(settings[key] is not None for key in _PASSWORD_KEYS) > 1:
        raise ValueError(f"give only one of {', '.join(_PASSWORD_KEYS)}")
    if variable is not None:
        return credentials.read_variable(variable)
    if path is not None:
        return credentials.read_file(path)
    return None if typed is None else str(typed.get_secret_value())


def blank_passwords(cameras: object) -> None:
    """In the unchecked `[cameras]` table, put an empty password in place of each one."""
    for table in cameras.values() if isinstance(cameras, dict) else ():
        if isinstance(table, dict) and table.keys() & _PASSWORD_KEYS:
            for key in _PASSWORD_KEYS:
                table.pop(key, None)
            table["password"] = ""


def _size(value: object) -> tuple[int, int] | None:
    """Take "640x480" or [640, 480]."""
    sides = re.fullmatch(r"\W*([1-9]\d{1,3})\s*[xX\u00d7*,]\s*([1-9]\d{1,3})\W*", str(value))
    if value is not None and not sides:
        raise ValueError(f'expected a width and a height, such as "640x480", got {value!r}')
    return sides and (int(sides[1]), int(sides[2]))


class Camera(Section, frozen=True):
    """`[cameras.NAME]`."""

    # These come before `source`, whose validator puts them into its URL.
    username: str | None = Field(None, repr=False)
    password: SecretStr | None = None
    password_env: str | None = None
    password_file: FilePath | None = None
    source: Annotated[Source, BeforeValidator(_source)]
    verify_tls: bool = True
    ca_file: FilePath | None = None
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
        return {parser: describe(parser).kind for parser in self.parsers}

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
        return replace(
            self.source,
            size=self.size,
            fps=self.fps,
            mirror=self.mirror,
            verify_tls=self.verify_tls,
            ca_file=str(self.ca_file) if self.ca_file else None,
        )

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
            kinds = [describe(model).kind for model in models]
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
        if (self.ca_file or not self.verify_tls) and not self.source.encrypted:
            raise ValueError("ca_file and verify_tls are for rtsps:// and https:// sources")
        if self.ca_file and not (self.verify_tls and self.ca_file.is_file()):
            raise ValueError(f"ca_file needs verify_tls, and a file at {self.ca_file}")
        if self.mirror and self.reads_plates:
            raise ValueError("mirror would reverse the plates' text; leave out one or the other")
        if self.loop and self.start_time:
            raise ValueError("give loop or start_time, not both: each pass would repeat the times")
        return self

    @model_validator(mode="after")
    def _traffic_settings_fit(self) -> "Camera":
        # This also settles `kinds` now: a model's file may be gone when a reload is applied.
        layout, reads_plates = self.layout, self.reads_plates
        if (self.formats or layout.zones or layout.lines or self.access) and not reads_plates:
            raise ValueError("countries, patterns, zones, lines and access need a parser of plates")
        if self.access is not None:
            expect_name(
                "access.zone", self.access.zone, [z.name for z in layout.zones if not z.exclude]
            )
            ways = [way for line in layout.lines for way in (line.forward, line.backward)]
            expect_name("access.direction", self.access.direction, ways)
        return self

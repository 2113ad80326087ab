"""The configuration's tables about traffic, and what all its tables share."""

import difflib
import ipaddress
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from hdtcore.geometry import Point

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Texts = Annotated[
    tuple[str, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)
]
"""A list of strings, or one string alone."""


def base_folder(info: ValidationInfo) -> Path:
    """Return the folder that the file's paths are relative to."""
    return Path(info.context or ".")


def _name(name: str) -> str:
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


def is_loopback(host: str) -> bool:
    """Say whether only this machine can reach a host's name or address."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def expect_name(setting: str, name: str | None, known: Collection[str]) -> None:
    """Raise unless a setting is empty or names something that is defined."""
    if name is not None and name not in known:
        choice = f"expected one of {', '.join(known)}" if known else "none is defined"
        raise ValueError(f"{setting}: no {name!r}; {choice}")


Name = Annotated[str, AfterValidator(_name)]
FilePath = Annotated[Path, AfterValidator(lambda path, info: base_folder(info) / path.expanduser())]


class Section(BaseModel, frozen=True, extra="forbid"):
    """A table of the file."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: object) -> object:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if not isinstance(table, Mapping):
            raise ValueError(f"expected a table with the keys {', '.join(known)}")
        for key in table:
            if key not in known:
                near = difflib.get_close_matches(key.lower(), known, 1)
                advice = f"did you mean {near[0]!r}?" if near else f"expected {', '.join(known)}"
                raise ValueError(f"unknown key {key!r}; {advice}")
        return table


class ZoneSection(Section, frozen=True):
    """`[cameras.NAME.zones.NAME]`."""

    polygon: tuple[Point, ...]
    exclude: bool = False


class LineSection(Section, frozen=True):
    """`[cameras.NAME.lines.NAME]`."""

    points: tuple[Point, Point]
    forward: Name = "in"
    backward: Name = "out"


class AccessSection(Section, frozen=True):
    """`[cameras.NAME.access]`."""

    lists: Annotated[Texts, Field(min_length=1)]
    zone: str | None = None
    direction: str | None = None


class ListSection(Section, frozen=True):
    """`[lists.NAME]`."""

    file: FilePath


class StoreSection(Section, frozen=True):
    """`[store]`."""

    days: Positive = 30
    megabytes: Annotated[float, Field(ge=1, allow_inf_nan=False)] = 2000


class PrivacySection(Section, frozen=True):
    """`[privacy]`."""

    pseudonymous: bool = False
    key_file: FilePath | None = None

    @model_validator(mode="after")
    def _key_is_used(self) -> "PrivacySection":
        if self.key_file and not self.pseudonymous:
            raise ValueError("key_file does nothing without pseudonymous = true")
        return self


class SinkSection(Section, frozen=True):
    """What a webhook and a broker share."""

    events: tuple[Literal["confirmed", "ended", "access"], ...] = ("confirmed", "ended", "access")
    replay: bool = False

    def wants(self, event: Mapping[str, Any]) -> bool:
        """Say whether a `vehicle` or `access` message goes to this sink."""
        return event.get("state", event["type"]) in self.events and (
            self.replay or not event["replay"]
        )


class Webhook(SinkSection, frozen=True):
    """`[webhooks.NAME]`."""

    url: SecretStr
    secret: Annotated[SecretStr, Field(min_length=8)]

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: SecretStr) -> SecretStr:
        parts = urlsplit(url.get_secret_value())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("expected a URL that starts with http:// or https://")
        return url


class Mqtt(SinkSection, frozen=True):
    """`[mqtt]`."""

    host: Annotated[str, Field(pattern=r"^[^/\s@]+$")]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    username: str | None = None
    password: SecretStr = SecretStr("")
    tls: bool = False
    ca_file: FilePath | None = None
    prefix: Name = "hdtd"
    discovery: bool = True
    discovery_prefix: Name = "homeassistant"

    @property
    def address(self) -> tuple[str, int]:
        """The host, and the port that was given or is usual."""
        return self.host, self.port or (8883 if self.tls else 1883)

    @model_validator(mode="after")
    def _settings_are_used(self) -> "Mqtt":
        if self.ca_file and not self.tls:
            raise ValueError("ca_file does nothing without tls = true")
        if self.host.count(":") == 1:
            raise ValueError("give the port as port = 1883, not in the host")
        return self


class Link(Section, frozen=True):
    """`[links.NAME]`. A camera of another daemon is SITE/CAMERA."""

    start: Annotated[Texts, Field(alias="from", min_length=1)]
    end: Annotated[Texts, Field(alias="to", min_length=1)]
    min_seconds: Positive = 1
    max_seconds: Positive = 3600
    window_seconds: Positive = 900

    @property
    def cameras(self) -> tuple[str, ...]:
        """Those at both ends."""
        return self.start + self.end

    @model_validator(mode="after")
    def _is_a_journey(self) -> "Link":
        if self.min_seconds >= self.max_seconds:
            raise ValueError("expected min_seconds below max_seconds")
        if both := set(self.start) & set(self.end):
            raise ValueError(f"{min(both)!r} is at both ends")
        return self

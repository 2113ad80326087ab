"""The configuration's table about HTTP."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from hdtd.defaults import HTTP_BIND
from hdtd.sections import FilePath, Section, Texts, host_and_port

_NAME = r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*"
_HOST = rf"{_NAME}|\[[0-9a-f:.]+\]"


def check_token(token: str) -> str:
    """Return a token without the space round it, or raise ValueError if it will not do."""
    if not re.fullmatch(r"[ -~]{16,1024}", token := token.strip()):
        raise ValueError("expected a token of 16 to 1024 ASCII characters, on one line")
    return token


def _address(bind: str) -> str:
    host_and_port(bind)
    return bind


def _hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    def name(host: str) -> str:
        found = re.fullmatch(rf"(\*|\*\.{_NAME}|{_HOST})\.?(:\d+)?", host.strip().lower())
        if not found:
            raise ValueError(f"expected a name such as hdtd.example.org, got {host!r}")
        return found[1]

    return tuple(map(name, hosts))


def _origins(origins: tuple[str, ...]) -> tuple[str, ...]:
    def as_browsers_send(origin: str) -> str:
        found = re.fullmatch(rf"([a-z][a-z+-]*://(?:{_HOST})(:\d+)?)/?", origin.strip().lower())
        if not found:
            raise ValueError(f"expected an origin such as https://app.example.org, got {origin!r}")
        usual = {"http": ":80", "https": ":443"}.get(found[1].partition(":")[0], "")
        return found[1].removesuffix(usual)

    return tuple(map(as_browsers_send, origins))


_FROM_ENVIRONMENT: dict[str, Callable[[str], object]] = {
    "bind": _address,
    "token": check_token,
    "allowed_hosts": lambda text: _hosts(tuple(text.replace(",", " ").split())),
}


class HttpSection(Section, frozen=True):
    """`[http]`. Where it does not say, `HDTD_HTTP_BIND` and its like do."""

    bind: Annotated[str, AfterValidator(_address)] = HTTP_BIND
    token: SecretStr | None = None
    token_file: FilePath | None = None
    allowed_hosts: Annotated[Texts, AfterValidator(_hosts)] = ()
    allowed_origins: Annotated[Texts, AfterValidator(_origins)] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_environment(cls, table: object) -> object:
        if not isinstance(table, Mapping):
            return table
        if "token" in table and "token_file" in table:
            raise ValueError("give token or token_file, not both")
        settings = dict(table)
        for key, read in _FROM_ENVIRONMENT.items():
            variable = f"HDTD_HTTP_{key.upper()}"
            if (text := os.environ.get(variable)) and not {key, f"{key}_file"} & table.keys():
                try:
                    settings[key] = read(text)
                except ValueError as error:
                    raise ValueError(f"{variable}: {error}") from None
        return settings

    @field_validator("token")
    @classmethod
    def _token(cls, token: SecretStr) -> SecretStr:
        return SecretStr(check_token(token.get_secret_value()))

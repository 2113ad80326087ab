"""The configuration's table about HTTP."""

from pydantic import (
    field_validator,
)

from hdtd.defaults import HTTP_BIND
from hdtd.sections import (
    Section,
    host_and_port,
)


class HttpSection(Section, frozen=True):
    """`[http]`."""

    bind: str = HTTP_BIND

    @field_validator("bind")
    @classmethod
    def _address(cls, bind: str) -> str:
        host_and_port(bind)
        return bind

"""What several commands share."""

from typing import Any

from pydantic_core import to_json

import hdtcore
from hdtd.errors import UsageError
from hdtd.messages import Message


def load_parser(name: str) -> hdtcore.Parser[Any]:
    """Return the parser that `--parser` names."""
    try:
        return hdtcore.load(name)
    except hdtcore.ModelError as error:
        raise UsageError(str(error)) from error


def print_message(_topic: str, message: Message) -> None:
    """Print a message as one JSON line, at once, so that a pipe sees it live."""
    # With a face's 136 coordinates in every frame, the standard encoder is five times slower.
    print(to_json(message, ensure_ascii=True).decode(), flush=True)

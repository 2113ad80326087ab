"""What several commands share."""

import json
from typing import Any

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
    print(json.dumps(message), flush=True)

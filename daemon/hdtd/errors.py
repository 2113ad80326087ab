"""Errors that end a command with one line and no traceback."""

import re
import sys

# A URL typed in the wrong place comes back in messages about paths and arguments.
_SECRETS = re.compile(r"(?<=:/)/?[^/\s][^\n]*@|[^\s/:]+:\S*@|\?\S*=[^\s)']*[^\s)':]")


class CommandError(Exception):
    """Something that the command needs has failed."""

    status = 1


class UsageError(CommandError):
    """The arguments or the configuration are wrong."""

    status = 2


class AddressError(CommandError):
    """An address cannot be bound."""


def complain(fault: object) -> None:
    """Print a fault as one line on standard error, without any URL's password or query."""
    print("hdtd:", redact(" ".join(str(fault).splitlines())), file=sys.stderr)


def redact(text: str) -> str:
    """Return the text with each URL's user, password and query blanked."""
    return _SECRETS.sub("***", text)

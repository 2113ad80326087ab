"""Errors that end a command with one line and no traceback."""

import sys


class CommandError(Exception):
    """Something that the command needs has failed."""

    status = 1


class UsageError(CommandError):
    """The arguments or the configuration are wrong."""

    status = 2


def complain(fault: object) -> None:
    """Print a fault as one line on standard error."""
    print("hdtd:", " ".join(str(fault).splitlines()), file=sys.stderr)

"""The command line: its options and their help. The work is in `hdtd.commands`.

Each command imports its work late, so that `--help` answers at once.
"""

import logging
import sys
from typing import Annotated

import typer
from typer import Option

from hdtd.cli import live, offline, training
from hdtd.errors import CommandError, UsageError, complain

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(live.app)
app.add_typer(offline.app)
app.add_typer(training.app, name="train")


@app.callback(invoke_without_command=True)
def _hdtd(
    context: typer.Context,
    version: Annotated[bool, Option("--version", help="Print the version.")] = False,
) -> None:
    """Read number plates and align faces in live video. Try `hdtd demo` first."""
    if version:
        from importlib import metadata

        print("hdtd", metadata.version("hdtd"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    """Run a command, and turn a user's mistake into one line and an exit status."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("hdtd").setLevel(logging.INFO)
    try:
        status = app(prog_name="hdtd", standalone_mode=False)
    except CommandError as error:
        complain(error)
        status = error.status
    except typer.TyperException as error:
        complain(error.format_message())
        status = UsageError.status
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error)
        status = CommandError.status
    except Exception as error:
        from hdtcore import ModelError  # late, for the sake of `--help`

        if not isinstance(error, ModelError):
            raise
        complain(error)
        status = CommandError.status
    sys.exit(status)

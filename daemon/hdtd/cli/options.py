"""The options that several groups of commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Points = Annotated[Path | None, Option(metavar="FILE", help="Labelled points, as JSON lines.")]
Countries = Annotated[
    list[str] | None, Option("--country", metavar="CODE", help="Favour its formats of plate.")
]
Patterns = Annotated[list[str] | None, Option("--pattern", help="Favour this format of plate.")]
StateDir = Annotated[Path | None, Option(metavar="DIR", help="By default the user's own.")]
Smoothing = Annotated[bool, Option(help="Steady faces in video.")]

"""The commands that read files, and need no daemon."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hdtd.cli.options import Countries, Patterns, Points, Smoothing, StateDir
from hdtd.errors import UsageError

app = typer.Typer()

ParserName = Annotated[
    str, Option(metavar="NAME", help='"plates", "faces", or the path of a trained model.')
]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="Take settings from this TOML.")]


@app.command()
def parse(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Images, videos and folders.")],
    parser: ParserName = "plates",
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Write pictures of the results here.")
    ] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="Write masks of objects or regions here.")
    ] = None,
    crops: Annotated[bool, Option("--crops", help="Each image is one object alone.")] = False,
    smoothing: Smoothing = True,
    countries: Countries = None,
    patterns: Patterns = None,
    config: ConfigFile = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Whose zones and formats.")] = None,
) -> None:
    """Parse files, and print the daemon's messages as JSON lines."""
    from hdtd.commands.common import View
    from hdtd.commands.parse import parse_paths

    view = View.of(countries or (), patterns or (), config, camera)
    view = view if smoothing else replace(view, smoothing=False)
    clean = parse_paths(parser, paths, draw=draw, masks=masks, crops=crops, view=view)
    raise typer.Exit(0 if clean else 1)


@app.command("eval")
def evaluate(
    folder: Annotated[Path, Argument(metavar="DIR", help="Pictures or clips, with their labels.")],
    parser: ParserName = "plates",
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    errors: Annotated[bool, Option("--errors", help="List each mistake too.")] = False,
    points: Points = None,
    report: Annotated[
        Path | None, Option(metavar="DIR", help="Write an object model's diagnostics here.")
    ] = None,
    countries: Countries = None,
    patterns: Patterns = None,
) -> None:
    """Score a parser on labelled data."""
    from hdtd.commands.common import View
    from hdtd.commands.evaluate import evaluate_folder

    view = View.of(countries or (), patterns or ())
    clean = evaluate_folder(
        parser, view, folder, as_json=as_json, errors=errors, points=points, report=report
    )
    raise typer.Exit(0 if clean else 1)


@app.command()
def events(
    config: ConfigFile = None,
    state_dir: StateDir = None,
    plate: Annotated[str | None, Option(metavar="TEXT", help="A plate, or a part of one.")] = None,
    camera: Annotated[str | None, Option(metavar="NAME", help="Only this camera's.")] = None,
    kinds: Annotated[
        list[str] | None, Option("--kind", help="confirmed, ended or access; by default all.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="As 2027-01-31T08:00, or 2h.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Likewise.")] = None,
    limit: Annotated[int | None, Option(min=1, help="Only the newest so many.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print CSV, and not JSON lines.")] = False,
    erase: Annotated[
        str | None, Option(metavar="PLATE", help="Delete all its events and pictures.")
    ] = None,
) -> None:
    """Search, export or erase the stored events."""
    from hdtd.commands.events import Archive

    search = {"plate": plate, "camera": camera, "since": since, "until": until}
    if erase is not None and any((*search.values(), kinds, limit, csv)):
        raise UsageError("--erase takes a plate everywhere, so give no search with it")
    archive = Archive(config, state_dir)
    if erase is None:
        archive.print_events(search, kinds, limit, as_csv=csv)
    else:
        archive.erase(erase)


@app.command()
def zone(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="One camera's pictures or video.")
    ],
    parser: Annotated[str, Option(metavar="MODEL", help="A model of regions.")],
    classes: Annotated[
        list[str] | None, Option("--class", metavar="NAME", help='By default "road".')
    ] = None,
) -> None:
    """Suggest a camera's zone: a polygon round the road, or any class."""
    from hdtd.commands.zone import print_zone

    print_zone(parser, paths, classes or ["road"])

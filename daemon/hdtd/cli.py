"""The command line. Each command imports its work late, so that `--help` answers at once."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from hdtd.defaults import HTTP_BIND, PUBLISH_BIND
from hdtd.errors import CommandError, UsageError, complain

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
train_app = typer.Typer(rich_markup_mode=None, help="Train a model.")
app.add_typer(train_app, name="train")

ParserName = Annotated[
    str, Option(metavar="NAME", help='"plates", "faces", or the path of a trained model.')
]
Images = Annotated[Path, Option(metavar="DIR", help="The pictures, or one picture.")]
Masks = Annotated[Path | None, Option(metavar="DIR", help="Their masks, or one mask.")]
Points = Annotated[Path | None, Option(metavar="FILE", help="Labelled points, as JSON lines.")]
Countries = Annotated[
    list[str] | None, Option("--country", metavar="CODE", help="Favour its formats of plate.")
]
Patterns = Annotated[list[str] | None, Option("--pattern", help="Favour this format of plate.")]
ConfigFile = Annotated[Path | None, Option(metavar="FILE", help="Take settings from this TOML.")]
StateDir = Annotated[Path | None, Option(metavar="DIR", help="By default the user's own.")]
Smoothing = Annotated[bool, Option(help="Steady faces in video.")]
Out = Annotated[Path, Option(metavar="MODEL", help="The file to write.")]
Work = Annotated[Path | None, Option(metavar="DIR", help="For checkpoints, by default MODEL.work.")]
Start = Annotated[
    str | None, Option("--from", metavar="NAME", help="Fine-tune a shipped model, or one by path.")
]
Effort = Annotated[float, Option(min=0.0001, max=1000, help="Scales the length of every stage.")]
OwnKey = Annotated[Path | None, Option(metavar="FILE", help="Its own .key_secret file.")]
ServerKey = Annotated[Path | None, Option(metavar="FILE", help="The daemon's .key file.")]
Seed = Annotated[int, Option(min=0, help="Of every random choice.")]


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


@app.command()
def demo(
    seconds: Annotated[
        float, Option(min=0, help="How long to show reads; 0 is until Ctrl-C.")
    ] = 20,
) -> None:
    """Run the whole daemon on rendered traffic, and show the reads."""
    from hdtd.commands.demo import run_demo

    run_demo(seconds)


@app.command()
def run(
    config: Annotated[Path | None, Argument(metavar="[CONFIG]", help="A TOML file.")] = None,
    source: Annotated[
        str | None, Option(metavar="URL", help="An RTSP or HTTP URL, a webcam's index, or a file.")
    ] = None,
    parser: Annotated[
        list[str] | None, Option(metavar="NAME", help='"plates" (the default), "faces" or a path.')
    ] = None,
    name: Annotated[
        str | None, Option(help='The camera\'s name in topics, by default "camera".')
    ] = None,
    loop: Annotated[bool, Option("--loop", help="Repeat a file.")] = False,
    size: Annotated[str | None, Option(metavar="WxH", help="The size to ask of a webcam.")] = None,
    fps: Annotated[float | None, Option(help="The frame rate to ask of a webcam.")] = None,
    mirror: Annotated[bool, Option("--mirror", help="Flip frames from left to right.")] = False,
    smoothing: Smoothing = True,
    countries: Countries = None,
    patterns: Patterns = None,
    state_dir: StateDir = None,
    publish: Annotated[
        str | None, Option(metavar="ENDPOINT", help=f"By default {PUBLISH_BIND}.")
    ] = None,
    key: OwnKey = None,
    client: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The .key file of one who may subscribe.")
    ] = None,
    http: Annotated[
        str | None, Option(metavar="HOST:PORT", help=f"By default {HTTP_BIND}.")
    ] = None,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run only this part of the file's cameras.")
    ] = None,
) -> None:
    """Run the daemon, from a configuration file or on one --source."""
    from hdtd.credentials import private_source

    if config is None:
        source = private_source(source)

    from hdtd.commands.run import run_file, run_settings

    given = (source, parser, name, loop, size, fps, mirror, not smoothing, publish, http)
    if config is not None and any((*given, countries, patterns, state_dir, key, client)):
        raise UsageError("give either a configuration file or --source and its options, not both")
    if config is None and source is None:
        raise UsageError("give a configuration file, or --source")
    if config is not None and ":/" in str(config):
        raise UsageError("expected a configuration file; give a URL with --source")
    if config is not None:
        run_file(config, shard)
        return
    if shard is not None:
        raise UsageError("--shard divides the cameras of a configuration file")
    camera: dict[str, object] = {"source": source, "parsers": parser or ["plates"], "loop": loop}
    camera |= {"size": size, "fps": fps, "mirror": mirror, "smoothing": smoothing}
    camera |= {"countries": countries or (), "patterns": patterns or ()}
    options = {
        "daemon": {"state_dir": state_dir},
        "cameras": {name or "camera": camera},
        "publish": {"bind": publish or PUBLISH_BIND, "key": key, "clients": client},
        "http": {"bind": http} if http else {},
    }
    run_settings(options)


@app.command()
def worker(
    connect: Annotated[
        list[str], Option(metavar="ENDPOINT", help="tcp://HOST:PORT, at each of its addresses.")
    ],
    key: OwnKey = None,
    server_key: ServerKey = None,
    parser: Annotated[
        list[str] | None, Option(metavar="NAME", help="The daemon's models; by default plates.")
    ] = None,
    http: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Serve /healthz and /readyz here.")
    ] = None,
) -> None:
    """Parse frames for daemons on other hosts, on one core."""
    from hdtd.commands.worker import run_worker
    from hdtd.keys import ClientKeys

    run_worker(connect, ClientKeys.read(key, server_key), parser or ["plates"], http)


@app.command()
def keygen(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Such as keys/daemon keys/viewer.")
    ],
) -> None:
    """Make CURVE keys: for each path, a public PATH.key and a private PATH.key_secret."""
    from hdtd.keys import make_pairs

    print(*make_pairs(paths), sep="\n")


@app.command()
def check(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A TOML file.")],
    seconds: Annotated[float, Option(min=0, max=3600, help="How long to watch each source.")] = 5,
) -> None:
    """Validate a configuration file, try each source, and advise on its settings."""
    from hdtd.commands.check import check_config

    raise typer.Exit(0 if check_config(config, seconds) else 1)


@app.command()
def watch(
    endpoint: Annotated[
        str, Argument(metavar="[ENDPOINT]", help="The daemon's PUB socket.")
    ] = PUBLISH_BIND,
    topic: Annotated[
        list[str] | None,
        Option(metavar="PREFIX", help="Only these, such as vehicle/ or frame/gate/."),
    ] = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many messages.")] = None,
    key: OwnKey = None,
    server_key: ServerKey = None,
) -> None:
    """Print published messages as JSON lines."""
    from hdtd.commands.watch import print_messages
    from hdtd.keys import ClientKeys

    keys = ClientKeys.read(key, server_key) if key or server_key else None
    print_messages(endpoint, topic or [""], count, keys)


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
    """Suggest a polygon round the road, or any class, that a fixed camera sees."""
    from hdtd.commands.zone import print_zone

    print_zone(parser, paths, classes or ["road"])


@app.command()
def devices() -> None:
    """List the webcams and their modes."""
    from hdtd.commands.devices import print_devices

    print_devices()


@train_app.command("plates")
def train_plates(
    data: Annotated[Path, Option(metavar="DIR", help="Holds crops/train and scenes/train.")],
    out: Out = Path("plates.hdt"),
    work: Work = None,
    start: Start = None,
    effort: Effort = 1.0,
    fonts: Annotated[Path, Option(metavar="DIR", help="Searched for the renderer's fonts.")] = Path(
        "/usr/share/fonts"
    ),
    seed: Seed = 0,
) -> None:
    """Rebuild or fine-tune the plate model. Run it again to resume."""
    from hdtd.commands.train import Request, train_plate_model

    train_plate_model(Request(data, out, work, start, effort, seed), fonts)


@train_app.command("faces")
def train_faces(
    data: Annotated[Path, Option(metavar="DIR", help="Holds landmarks/train and scenes/train.")],
    out: Out = Path("faces.hdt"),
    work: Work = None,
    start: Start = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
) -> None:
    """Rebuild or fine-tune the face model. Run it again to resume."""
    from hdtd.commands.train import Request, train_face_model

    train_face_model(Request(data, out, work, start, effort, seed))


@train_app.command("object")
def train_object(
    images: Images,
    out: Out,
    masks: Masks = None,
    points: Points = None,
    val: Annotated[
        Path | None,
        Option(metavar="DIR", help="Holds images/ and masks/ to choose the weights on."),
    ] = None,
    dictionary: Annotated[
        Literal["classic", "learned"] | None,
        Option(help="By default learned, from 30 examples on and with the train extra."),
    ] = None,
    label: Annotated[str | None, Option(help="The object's name, by default MODEL's stem.")] = None,
    leaves: Annotated[int, Option(min=3, max=128, help="Points along the boundary.")] = 24,
    work: Work = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
) -> None:
    """Teach an object from one or many pictures and masks, matched by stem."""
    from hdtd.commands.teach import ObjectOptions, teach_object
    from hdtd.commands.train import Request

    options = ObjectOptions(
        masks=masks,
        points=points,
        validation=val,
        dictionary=dictionary,
        label=label,
        leaves=leaves,
    )
    teach_object(Request(images, out, work, None, effort, seed), options)


@train_app.command("regions")
def train_regions(
    images: Images,
    out: Out,
    masks: Masks = None,
    classes: Annotated[
        int | None, Option(min=2, max=64, metavar="N", help="Find this many, with no masks.")
    ] = None,
    names: Annotated[
        Path | None, Option(metavar="FILE", help="A class a line; by default a classes.txt nearby.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Learn to label every pixel, from label images (255 is unlabelled) or from none."""
    from hdtd.commands.teach import teach_regions

    teach_regions(images, masks, out, classes=classes, names=names, seed=seed)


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

"""The commands that run a daemon, or talk to one or to its cameras."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from hdtd.cli.options import Countries, Patterns, Smoothing, StateDir
from hdtd.defaults import HTTP_BIND, PUBLISH_BIND
from hdtd.errors import UsageError

app = typer.Typer()

OwnKey = Annotated[Path | None, Option(metavar="FILE", help="Its own .key_secret file.")]
ServerKey = Annotated[Path | None, Option(metavar="FILE", help="The daemon's .key file.")]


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
    if config is not None:
        if any((*given, countries, patterns, state_dir, key, client)):
            raise UsageError(
                "give either a configuration file or --source and its options, not both"
            )
        if ":/" in str(config):
            raise UsageError("expected a configuration file; give a URL with --source")
        run_file(config, shard)
        return
    if source is None:
        raise UsageError("give a configuration file, or --source")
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
    """Make CURVE keys.

    Each path gets a public PATH.key and a private PATH.key_secret.
    """
    from hdtd.keys import make_pairs

    print(*make_pairs(paths), sep="\n")


@app.command()
def check(
    config: Annotated[Path, Argument(metavar="CONFIG", help="A TOML file.")],
    seconds: Annotated[float, Option(min=0, max=3600, help="How long to watch each source.")] = 5,
) -> None:
    """Validate a configuration, try its cameras, and advise on them."""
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
def devices() -> None:
    """List the webcams and their modes."""
    from hdtd.commands.devices import print_devices

    print_devices()

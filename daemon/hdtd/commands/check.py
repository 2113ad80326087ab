"""`hdtd check`: is the configuration right, and does each source give pictures?"""

import contextlib
import itertools
from multiprocessing.pool import ThreadPool
from pathlib import Path

from hdtcore import DataError
from hdtcore.lists import read_list
from hdtd.commands.common import load_parser
from hdtd.config import load_config
from hdtd.decoding import read_frames
from hdtd.errors import complain
from hdtd.sources import Source, SourceError

_TRIAL_FRAMES, _TRIAL_SECONDS = 30, 1.0


def check_config(path: Path) -> bool:
    """Print a line for each list and camera, and say whether all of them work."""
    config = load_config(path)
    for name in {name for camera in config.cameras.values() for name in camera.parsers}:
        load_parser(name)
    print(f"{path}: valid")
    clean = True
    for name, section in config.lists.items():
        try:
            plates = read_list(section.file)
            print(f"list {name}: {len(plates.entries)} plates", *plates.problems, sep="\n  ")
        except DataError as error:
            complain(f"lists.{name}: {error}")
            clean = False
    # Side by side, so that dead cameras share one timeout. Ctrl-C does not wait for these threads.
    with ThreadPool(16) as pool:
        trials = {
            name: pool.apply_async(_describe, [camera.feed])
            for name, camera in config.cameras.items()
        }
        for name, trial in trials.items():
            try:
                print(f"{name}: {trial.get()}", flush=True)
            except SourceError as error:
                complain(f"{name}: {error}")
                clean = False
    return clean


def _describe(source: Source) -> str:
    with contextlib.closing(read_frames(source)) as frames:
        for frame in itertools.islice(frames, _TRIAL_FRAMES):
            if frame.pts >= _TRIAL_SECONDS:
                break
    height, width = frame.grey.shape
    rate = f" at {frame.index / frame.pts:.3g} frames/s" if frame.pts else ""
    return f"ok, {width}x{height}{rate}"

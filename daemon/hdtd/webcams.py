"""Finding webcams, and agreeing on a mode with one, through FFmpeg's input devices."""

import contextlib
import errno
import math
import re
import sys
import threading
from dataclasses import dataclass

import av
import av.logging

from hdtd.sources import QUICK_PROBING, Arguments, Source, SourceError

DRIVER = {"darwin": "avfoundation", "win32": "dshow"}.get(sys.platform, "v4l2")

_DEFAULT_SIZE, _DEFAULT_FPS = (640, 480), 30.0
# FFmpeg gives a device's modes only in its log, as it refuses to open with these options.
_ASK_FOR_MODES = {
    "v4l2": {"list_formats": "all"},
    "avfoundation": {"framerate": "1/1000"},
    "dshow": {"list_options": "true"},
}
_LOG_LEVEL = threading.Lock()


@dataclass(frozen=True, slots=True)
class Mode:
    """A size, with the highest rate and the codec where the driver tells them."""

    size: tuple[int, int]
    fps: float | None = None
    codec: str | None = None

    def __str__(self) -> str:
        rate = f" at {self.fps:.4g} frames/s" if self.fps else ""
        return f"{self.size[0]}x{self.size[1]}{rate}" + f" ({self.codec})" * bool(self.codec)


@dataclass(frozen=True, slots=True)
class Webcam:
    """What a user gives as `source`, what FFmpeg opens, and the maker's name for it."""

    setting: str
    url: str
    name: str


def list_webcams() -> list[Webcam]:
    """Return this machine's webcams."""
    try:
        found = av.enumerate_input_devices(DRIVER)
    except av.FFmpegError as error:
        raise SourceError(f"cannot list the webcams: {error.strerror}") from None
    # AVFoundation numbers the screens after the cameras. A wrong index must not record one.
    cameras = [
        device
        for device in found
        if "audio" not in device.media_types or "video" in device.media_types
        if not device.description.startswith("Capture screen")
    ]
    if DRIVER == "v4l2":
        return [
            Webcam(device.name.removeprefix("/dev/video"), device.name, device.description)
            for device in sorted(cameras, key=lambda device: (len(device.name), device.name))
        ]
    url = "video={}" if DRIVER == "dshow" else "{}:none"
    return [
        Webcam(str(index), url.format(device.name), device.description)
        for index, device in enumerate(cameras)
    ]


def list_modes(url: str) -> list[Mode]:
    """Return what a webcam offers, or nothing if its driver does not say.

    Raises:
        SourceError: It cannot be opened.
    """
    # Other threads' lines are caught too: they could put a camera's URL in the log.
    with _LOG_LEVEL, av.logging.Capture(local=False) as log, contextlib.ExitStack() as restore:
        restore.callback(av.logging.set_level, av.logging.get_level())
        av.logging.set_level(av.logging.INFO)
        refusal = None
        try:
            av.open(url, format=DRIVER, options=_ASK_FOR_MODES[DRIVER]).close()
        except av.FFmpegError as error:
            refusal = None if isinstance(error, av.ExitError) else explain(error)
    modes = read_modes("".join(text for _, _, text in log))
    if refusal and not modes:
        raise SourceError(refusal)
    return modes


def read_modes(log: str) -> list[Mode]:
    """Return the modes in the log of any of the three drivers."""
    modes = []
    for line in re.split(r"\n|(?=Raw +:|Compressed:)", log):
        if listed := re.match(r"(?:Raw|Compressed) *: *(\w+) *:.*:([\dx ]*)", line):
            sizes = re.findall(r"(\d+)x(\d+)", listed[2]) if listed[1] != "Unsupported" else []
            modes += [Mode((int(width), int(height)), None, listed[1]) for width, height in sizes]
        elif ranged := re.search(
            r"(\d+)x(\d+)(?:@\[[\d.]+ ([\d.]+)\]fps| fps=([\d.]+)(?!.*max))", line
        ):
            codec = re.search(r"vcodec=(\w+)", line)
            size, fps = (int(ranged[1]), int(ranged[2])), float(ranged[3] or ranged[4])
            modes.append(Mode(size, fps, codec and codec[1]))
    return list(dict.fromkeys(modes))


def choose_mode(modes: list[Mode], size: tuple[int, int] | None, fps: float | None) -> Mode:
    """Return the mode with this size and rate; for either not given, the nearest to the default.

    Raises:
        SourceError: There is none.
    """
    if not modes:
        return Mode(size or _DEFAULT_SIZE, fps)
    fitting = [
        mode
        for mode in modes
        if size in (None, mode.size) and not (fps and mode.fps and abs(mode.fps - fps) > 0.5)
    ]
    if not fitting:
        raise SourceError(f"the webcam has no such mode; it offers {', '.join(map(str, modes))}")

    def distance(mode: Mode) -> tuple[float, ...]:
        width, height = mode.size
        # Raw frames need no decoding, but above 640x480 USB 2 cannot carry 30 a second.
        compressed = mode.codec in ("mjpeg", "h264")
        return (
            abs(math.log(width / _DEFAULT_SIZE[0])) + abs(math.log(height / _DEFAULT_SIZE[1])),
            abs((mode.fps or 0) - (fps or _DEFAULT_FPS)),
            compressed != (width * height > math.prod(_DEFAULT_SIZE)),
            mode.codec == "h264",
        )

    return min(fitting, key=distance)


def negotiate(source: Source) -> Arguments:
    """Return the arguments that open a webcam in the mode nearest to its settings."""
    url = _url_of(source.address)
    mode = choose_mode(list_modes(url), source.size, source.fps)
    # AVFoundation takes only a rate that it listed, to a hundredth, and so not FFmpeg's 29.97.
    options = {
        "video_size": "{}x{}".format(*mode.size),
        "framerate": str(mode.fps or source.fps or _DEFAULT_FPS),
        **QUICK_PROBING,
    }
    if DRIVER == "avfoundation":
        options["pixel_format"] = "nv12"  # its luma needs no conversion
    elif DRIVER == "v4l2" and mode.codec:
        options["input_format"] = mode.codec
    return Arguments(url, DRIVER, options)


def explain(error: OSError | av.FFmpegError) -> str:
    """Return why a webcam did not open or stopped, and what to do."""
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
        return "no such webcam, or it was unplugged; `hdtd devices` lists them"
    if error.errno == errno.EBUSY:
        return "another program is using the webcam"
    if error.errno in (errno.EACCES, errno.EPERM):
        return "no permission to use the webcam; add this user to the group that owns it (video)"
    if error.errno == errno.ENOTTY:
        return "that device is not a webcam; `hdtd devices` lists them"
    if DRIVER == "avfoundation":  # which reports every failure as an input/output error
        return (
            "the webcam did not open; allow this terminal in System Settings, Privacy & Security, "
            "Camera, and close other programs that use it"
        )
    return f"the webcam failed: {error.strerror}"


def _url_of(address: str) -> str:
    if DRIVER == "v4l2":
        return f"/dev/video{int(address)}" if address.isdecimal() else address
    for webcam in list_webcams():
        if webcam.setting == address:
            return webcam.url
    raise SourceError(explain(OSError(errno.ENOENT, "")))

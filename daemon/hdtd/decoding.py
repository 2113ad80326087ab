"""Decoding any source to frames, with PyAV."""

import errno
import itertools
import re
import time
from collections.abc import Callable, Generator, Iterator

import av
from av.container import InputContainer

from hdtcore.images import MAX_PIXELS
from hdtd import webcams
from hdtd.damage import LiveDecoder
from hdtd.frames import Frame
from hdtd.sources import RefusedError, Source, SourceError
from hdtd.sparing import Sparer

TIMEOUT_SECONDS = 8.0
"""How long a live source may take to answer, or stay silent."""

OnPacket = Callable[[bool], None]
"""Hears of every packet, and whether it was left out while waiting for a keyframe."""

# FFmpeg numbers the frames of these at 25 a second, whatever their true rate.
_UNTIMED = frozenset({"mpjpeg", "mjpeg", "jpeg_pipe"})
_LONGEST_LIVE_STEP = 10.0


def read_frames(
    source: Source,
    on_packet: OnPacket = lambda _: None,
    is_idle: Callable[[], bool] = lambda: False,
) -> Generator[Frame, None, None]:
    """Yield every frame, as fast as the source gives them, but a live source's damaged ones.

    While `is_idle` says so, some may be `spared`.

    Raises:
        RefusedError: The camera did not accept the credentials.
        SourceError: It does not open, holds no video, breaks off, or is a truncated file.
    """
    is_webcam = source.kind == "webcam"
    url, input_format, options = (
        webcams.negotiate(source) if is_webcam else source.ffmpeg_arguments()
    )
    timeout = TIMEOUT_SECONDS if source.live else None
    heard_at = time.monotonic()

    def hear(left_out: bool) -> None:
        nonlocal heard_at
        heard_at = time.monotonic()
        on_packet(left_out)

    try:
        with av.open(url, format=input_format, options=options, timeout=timeout) as container:
            yield from _frames(container, source, hear, is_idle)
    except (av.HTTPUnauthorizedError, av.HTTPForbiddenError):
        raise RefusedError("the camera refused the user name or password") from None
    except (av.FFmpegError, OSError) as error:
        # FFmpeg reports a timeout under several names, and `str(error)` holds the whole URL.
        if timeout and time.monotonic() - heard_at >= timeout:
            raise SourceError(f"no answer for {timeout:g} s") from None
        raise SourceError(webcams.explain(error) if is_webcam else _cause(error, source)) from None


def _cause(error: av.FFmpegError | OSError, source: Source) -> str | None:
    if isinstance(error, av.HTTPNotFoundError):
        return "the camera has no stream at that path"
    if error.errno == errno.EIO and source.encrypted and source.verify_tls:  # FFmpeg says no more
        return "TLS failed; if the camera's certificate is its own, set ca_file or verify_tls"
    if isinstance(error, av.EOFError) and source.live:
        return "the stream closed"
    if isinstance(error, av.InvalidDataError | av.EOFError):
        return "not a video in a known format, or a truncated one"
    return error.strerror


def _frames(
    container: InputContainer, source: Source, on_packet: OnPacket, is_idle: Callable[[], bool]
) -> Iterator[Frame]:
    format_name, live = container.format.name, source.live
    # FFmpeg would draw a text file as a terminal's screen.
    if not container.streams.video or format_name == "tty":
        raise SourceError("it holds no video")
    stream = container.streams.video[0]
    if (codec := stream.codec_context) is None:
        raise SourceError("its video is in a codec that cannot be decoded")
    if codec.width * codec.height > MAX_PIXELS:
        raise SourceError(f"its frames are larger than the limit of {MAX_PIXELS:,} pixels")
    codec.thread_count, codec.options["max_pixels"] = 1, str(MAX_PIXELS)
    timeline = Timeline(1 / float(stream.guessed_rate or 25), live=live)
    sparer, indices = Sparer(stream, is_idle), itertools.count()
    last = None
    for picture in (_live_pictures if live else _file_pictures)(
        container, stream, sparer, on_packet
    ):
        if last is not None:
            for stamp in sparer.spared_between(last, picture):
                pts = timeline.place(stamp, time.monotonic())
                yield Frame(next(indices), pts, last, source.mirror, spared=True)
        pts = timeline.place(_timestamp(picture, format_name, live=live), time.monotonic())
        yield Frame(next(indices), pts, last := picture, source.mirror)


def _live_pictures(
    container: InputContainer, stream: av.VideoStream, sparer: Sparer, on_packet: OnPacket
) -> Iterator[av.VideoFrame]:
    decoder, any_decoded = LiveDecoder(stream.codec_context), False
    for packet in _packets(container, stream):
        sparer.offer(packet)
        pictures = decoder.decode(packet)
        if decoder.waiting:
            sparer.forget()
        if packet.size:
            on_packet(decoder.waiting)
        any_decoded |= bool(pictures)
        yield from pictures
    if not any_decoded:
        raise SourceError("the stream closed before any frame could be decoded")


def _file_pictures(
    container: InputContainer, stream: av.VideoStream, sparer: Sparer, on_packet: OnPacket
) -> Iterator[av.VideoFrame]:
    count, damaged, reached, cut_short = 0, 0, 0, False
    for packet in container.demux(stream):
        on_packet(False)
        sparer.offer(packet)
        if packet.size:
            cut_short = packet.is_corrupt
            reached = max(reached, (packet.pts or packet.dts or 0) + (packet.duration or 0))
        try:
            pictures = packet.decode()
        except av.InvalidDataError:
            damaged += 1  # one damaged packet must not end the stream
            continue
        count += len(pictures)
        yield from pictures
    if not count:
        raise SourceError("no frame of it can be decoded")
    missing = _promised_seconds(stream) - float(reached * (stream.time_base or 0))
    if cut_short or missing > max(0.25, 3 / float(stream.guessed_rate or 25)):
        raise SourceError(f"the file is truncated after {count} frames")
    if damaged:
        raise SourceError(f"the file is damaged: {damaged} of its packets could not be decoded")


def _packets(
    container: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """Yield the packets. Between frames, AVFoundation says "try again" and does not wait."""
    heard_at = time.monotonic()
    while True:
        try:
            for packet in container.demux(stream):
                yield packet
                heard_at = time.monotonic()
            return
        except BlockingIOError:
            if time.monotonic() - heard_at > TIMEOUT_SECONDS:
                raise
            time.sleep(0.002)


class Timeline:
    """Turns a stream's timestamps, which may be missing, repeat or jump, into a steady count."""

    def __init__(self, step: float, *, live: bool) -> None:
        self._step, self._live = step, live
        self._pts = 0.0
        self._stamp: float | None = None
        self._arrival: float | None = None

    def place(self, stamp: float | None, arrival: float) -> float:
        """Return the seconds from the first frame to one with this timestamp and arrival time."""
        if self._arrival is not None:
            step = 0.0 if stamp is None or self._stamp is None else stamp - self._stamp
            if step <= 0 or (self._live and step > _LONGEST_LIVE_STEP):
                step = arrival - self._arrival if self._live else self._step
            self._pts += step
        self._stamp, self._arrival = stamp, arrival
        return round(self._pts, 6)


def _timestamp(picture: av.VideoFrame, container: str, *, live: bool) -> float | None:
    if live and container in _UNTIMED:
        return None
    if container == "avi":  # it stores no presentation times, and FFmpeg's guesses are out of order
        return None if picture.dts is None else float(picture.dts * (picture.time_base or 0))
    return picture.time


def _promised_seconds(stream: av.VideoStream) -> float:
    """Return the length that a file's header states for its video, or 0."""
    if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
        hours, minutes, seconds = map(float, tag.groups())  # Matroska's way
        return 3600 * hours + 60 * minutes + seconds
    return float((stream.duration or 0) * (stream.time_base or 0)) if stream.frames else 0.0

"""Live streams that lose or spoil packets, repeat a picture, or fall behind. No server needed."""

import io

import av
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdtd.capture import Connection
from hdtd.damage import LiveDecoder
from hdtd.decoding import read_frames
from hdtd.frames import Frame
from hdtd.freezing import FreezeClock
from hdtd.h264 import FrameCounter
from hdtd.sources import Source, SourceError
from rtsp import encode

_WALL = cv2.resize(np.random.default_rng(0).integers(0, 255, (12, 40), np.uint8), (400, 96))
PAN = [np.ascontiguousarray(_WALL[:, 4 * index :][:, :128]) for index in range(60)]


def transport_stream(encoder, parameters, rate=10):
    file = io.BytesIO()
    with av.open(file, "w", "mpegts") as container:
        options = {f"{encoder[3:]}-params": f"keyint=20:min-keyint=20:scenecut=0:{parameters}"}
        stream = container.add_stream(encoder, rate, options | {"crf": "16"}, width=128, height=96)
        for picture in PAN:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(stream.encode(None))
    return file.getvalue()


def shown(data, lose=()):
    """Return the frames that come out, by number. Each must be what was put in."""
    numbers = []
    with av.open(io.BytesIO(data)) as container:
        stream = container.streams.video[0]
        decoder = LiveDecoder(stream.codec_context)
        for place, packet in enumerate(container.demux(stream)):
            for picture in [] if place in lose else decoder.decode(packet):
                numbers.append(round((picture.pts - stream.start_time) * stream.time_base * 10))
                assert cv2.absdiff(Frame(0, 0, picture).grey, PAN[numbers[-1]]).mean() < 4
    return numbers


@pytest.mark.parametrize(
    ("encoder", "parameters"),
    [
        ("libx264", "bframes=0:cabac=0:8x8dct=0:weightp=0"),  # Baseline
        ("libx264", "bframes=0:slices=3:cqm=jvt"),
        ("libx264", "bframes=3:b-adapt=0:b-pyramid=normal"),
        ("libx264", "bframes=2:b-adapt=0:open-gop=1"),
        ("libx264", "bframes=0:interlaced=1"),
        ("libx265", "bframes=0:log-level=none:pools=none"),
        ("libx265", "bframes=3:b-adapt=0:open-gop=1:log-level=none:pools=none"),
    ],
)
def test_a_sound_stream_loses_nothing_and_a_gap_costs_up_to_the_next_keyframe(encoder, parameters):
    data = transport_stream(encoder, parameters)

    assert shown(data) == list(range(60))
    for lost in ([1], range(1, 16), range(3, 19), range(14, 22), range(5)):
        numbers = shown(data, lost)
        assert 20 < len(numbers) < 60 - len(lost) or numbers[0] >= 20
        assert numbers[-20:] == list(range(40, 60))


@pytest.mark.parametrize("kind", ["file", "stream"])
@pytest.mark.parametrize(
    ("encoder", "parameters", "rate", "least", "most"),
    [
        ("libx264", "bframes=3:b-adapt=0:b-pyramid=normal", 10, 10, 30),
        ("libx264", "bframes=2:b-adapt=0:b-pyramid=none:open-gop=1", 25, 10, 40),
        ("libx264", "bframes=3:b-adapt=0:b-pyramid=none", 25, 20, 45),
        ("libx264", "bframes=3:b-adapt=0:b-pyramid=none", 5, 1, 6),  # every frame is looked at
        ("libx264", "bframes=16:b-adapt=0:b-pyramid=none", 25, 1, 20),
        ("libx264", "bframes=3:b-adapt=0:interlaced=1", 25, 0, 3),
        ("libx264", "bframes=0", 25, 0, 0),
        ("libx265", "bframes=3:b-adapt=0:log-level=none:pools=none", 25, 0, 0),
    ],
)
def test_sparing_keeps_every_frames_number_and_time_and_spoils_no_picture(
    tmp_path, kind, encoder, parameters, rate, least, most
):
    (path := tmp_path / "pan.ts").write_bytes(transport_stream(encoder, parameters, rate))
    source, rng = Source(kind, str(path)), np.random.default_rng(0)

    whole = list(read_frames(source))
    frames = list(read_frames(source, is_idle=lambda: rng.random() < 0.85))

    assert [(own.index, own.pts) for own in frames] == [(own.index, own.pts) for own in whole]
    assert least <= sum(own.spared for own in frames) <= most
    assert all(own.spared or (own.grey == whole[own.index].grey).all() for own in frames)


def test_timestamps_that_step_back_while_sparing_add_no_frame_and_no_time(tmp_path):
    once = transport_stream("libx264", "bframes=3:b-adapt=0", 25)
    (path := tmp_path / "twice.ts").write_bytes(2 * once)

    frames = list(read_frames(Source("file", str(path)), is_idle=lambda: True))

    assert 115 < len(frames) <= 120
    assert frames[-1].pts == pytest.approx(119 / 25, abs=0.2)
    assert any(own.spared for own in frames[-10:])


def test_a_frame_rate_that_changes_is_no_damage():
    clip = encode(PAN, rate=10, keyframe_gap=60)
    decoder, count = LiveDecoder(av.CodecContext.create("h264", "r")), 0

    for place, data in enumerate(clip.packets):
        packet = av.Packet(data)
        packet.pts = packet.dts = place + 4 * max(place - 20, 0) + 40 * (place > 40)
        packet.is_keyframe = not place
        count += len(decoder.decode(packet))

    assert count == 60


@given(st.lists(st.tuples(st.sampled_from([0x67, 0x65, 0x41, 0x01]), st.binary(max_size=40))))
def test_any_bytes_may_stand_for_a_header(units):
    counter = FrameCounter(b"")

    for header, body in units:
        assert counter.follows(b"\0\0\1" + bytes([header]) + body, len(body)) in (True, False)


@pytest.mark.parametrize("codec", ["h264", "hevc"])
@pytest.mark.parametrize(("noise", "frozen"), [(0, True), (2, False)])
def test_a_frozen_picture_is_told_from_a_still_scene(codec, noise, frozen):
    rng = np.random.default_rng(1)
    pictures = [np.clip(rng.normal(PAN[0], noise), 0, 255).astype(np.uint8) for _ in range(150)]
    decoder, clock = av.CodecContext.create(codec, "r"), FreezeClock()

    seconds = [
        clock.seconds(Frame(0, 0, picture), place / 5, moved=False)
        for place, data in enumerate(encode(pictures, rate=5, keyframe_gap=10, codec=codec).packets)
        for picture in decoder.decode(av.Packet(data))
    ]

    assert seconds[-1] > 10 if frozen else max(seconds) <= 2


def test_luma_is_the_decoders_own_memory():
    picture = av.VideoFrame.from_ndarray(PAN[0][:, :122].copy(), "gray").reformat(format="yuv420p")

    luma = Frame(0, 0, picture).luma

    assert (luma.shape, luma.ctypes.data) == ((96, 122), picture.planes[0].buffer_ptr)


def test_a_backlog_shows_as_lag_and_one_that_lasts_is_cut():
    connection = Connection(100.0)
    assert connection.due(0, 100.0) == 100
    for pts in range(1, 10):  # a burst after a pause catches up
        assert connection.due(pts, 109.0) == pytest.approx(100 + pts, abs=0.01)
    for pts in range(10, 25):
        connection.due(pts, pts + 105.0)

    with pytest.raises(SourceError, match="stay late"):
        connection.due(25, 130.0)

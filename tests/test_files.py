"""Pictures, videos, labels and models as they arrive: turned, deep, truncated or wrong."""

import io
import json
import zipfile

import av
import cv2
import numpy as np
import PIL.Image
import pytest

import hdtcore
from hdtcore import DataError, ModelError, read_image
from hdtcore.models.archive import model_path
from hdtcore.plates.labels import read_labels
from hdtd.decoding import SourceError, Timeline, read_frames
from hdtd.sources import Source
from hdtd.traffic import write_clip
from scenery import scene

UPRIGHT = scene()


def looks_upright(image):
    return image.shape == UPRIGHT.shape and cv2.absdiff(image, UPRIGHT).mean() < 2


def frames_of(path):
    return list(read_frames(Source("file", str(path))))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_a_phone_photo_comes_out_upright(tmp_path, suffix, orientation, turns):
    exif = PIL.Image.Exif()
    exif[0x0112] = orientation
    PIL.Image.fromarray(np.rot90(UPRIGHT, turns)).save(tmp_path / f"a.{suffix}", exif=exif)

    assert looks_upright(read_image(tmp_path / f"a.{suffix}"))
    assert looks_upright(read_image(tmp_path / f"a.{suffix}", colour=True)[..., 1])


@pytest.mark.parametrize("turns", range(4))
def test_phone_video_comes_out_upright_and_in_full_range(tmp_path, turns):
    stored = np.ascontiguousarray(np.rot90(UPRIGHT, -turns))
    write_clip(tmp_path / "a.mp4", [stored] * 3, rotation=90 * turns)
    path = (tmp_path / "a.mp4").rename(tmp_path / "12:30 é.mp4")

    frames = frames_of(path)

    assert [frame.pts for frame in frames] == pytest.approx([0, 1 / 15, 2 / 15], abs=1e-5)
    assert looks_upright(frames[0].grey)
    assert looks_upright(frames[0].colour()[..., 1])


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mp4", "libx264", "yuv420p10le"),
        ("a.avi", "libx264", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.avi", "rawvideo", "yuyv422"),
        ("a.mkv", "ffv1", "gray"),
    ],
)
def test_every_format_gives_contiguous_pixels_at_steady_times(tmp_path, name, codec, pixels):
    picture = np.ascontiguousarray(UPRIGHT[:242, :322])
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25, width=322, height=242, pix_fmt=pixels)
        for _ in range(20):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "gray")))
        container.mux(stream.encode(None))

    frames = frames_of(tmp_path / name)

    assert [frame.pts for frame in frames] == pytest.approx(np.arange(20) / 25)
    assert frames[0].grey.flags.c_contiguous
    assert cv2.absdiff(frames[0].grey, picture).mean() < 3


def test_what_is_transparent_is_white(tmp_path):
    cv2.imwrite(tmp_path / "ink.png", np.dstack([*[np.zeros_like(UPRIGHT)] * 3, 255 - UPRIGHT]))

    assert looks_upright(read_image(str(tmp_path / "ink.png")))


def test_a_16_bit_picture_is_scaled_not_clipped(tmp_path):
    cv2.imwrite(tmp_path / "deep.png", UPRIGHT.astype(np.uint16) * 257)

    assert np.corrcoef(read_image(tmp_path / "deep.png").ravel(), UPRIGHT.ravel())[0, 1] > 0.999


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "bmp"])
def test_a_truncated_picture_is_refused(tmp_path, suffix):
    data = cv2.imencode(f".{suffix}", UPRIGHT)[1].tobytes()
    (path := tmp_path / f"cut.{suffix}").write_bytes(data[: len(data) // 2])

    with pytest.raises(DataError, match=rf"cut\.{suffix}: .*truncated"):
        read_image(path)


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 10000 10000 255 ")

    with pytest.raises(DataError, match="larger than the limit"):
        read_image(tmp_path / "huge.pgm")


@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})]
)
def test_a_truncated_video_is_reported(tmp_path, clip, name, options):
    with av.open(clip) as source, av.open(tmp_path / name, "w", options=options) as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    assert len(frames_of(tmp_path / name)) == len(frames_of(clip))
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2])

    with pytest.raises(SourceError, match="truncated"):
        frames_of(tmp_path / name)


@pytest.mark.parametrize(
    ("live", "stamps", "expected"),
    [
        (False, [7.0, 7.1, 7.4], [0, 0.1, 0.4]),
        (False, [None, None, None], [0, 0.04, 0.08]),
        (False, [7.0, 2.0, 2.1], [0, 0.04, 0.14]),
        (True, [None, None, None], [0, 0.5, 1.0]),
        (True, [7.0, 900.0, 900.1], [0, 0.5, 0.6]),
    ],
)
def test_time_goes_forward_whatever_the_timestamps_do(live, stamps, expected):
    timeline = Timeline(0.04, live=live)

    assert [
        timeline.place(stamp, index / 2) for index, stamp in enumerate(stamps)
    ] == pytest.approx(expected)


def test_labels_are_read_as_people_save_them(tmp_path):
    lines = (
        '\ufeff{"image": "a.jpg", "text": "ab-12 c"}\r\n\r\n{"image": "b.jpg", "plates": []}\r\n'
    )
    (tmp_path / "labels.jsonl").write_bytes(lines.encode())

    crop, negative = read_labels(tmp_path)

    assert (crop.text, negative.plates) == ("AB12C", ())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{", "Invalid JSON"),
        ('{"text": "A1"}', '"image" or "video"'),
        ('{"image": "a", "text": "Ü1"}', "text: .*A-Z and 0-9"),
        ('{"image": "a", "plates": [{"text": "A1"}]}', '"box"'),
        ('{"image": "a", "plates": [{"box": [1, 2, 0, 4]}]}', "size above 0"),
    ],
)
def test_a_wrong_label_is_named_by_its_line(tmp_path, line, message):
    (tmp_path / "labels.jsonl").write_text(f"\n{line}\n")

    with pytest.raises(DataError, match=f"line 2: .*{message}"):
        read_labels(tmp_path)


def array_bytes(values):
    np.save(stream := io.BytesIO(), values)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("member", "content", "message"),
    [
        ("manifest.json", json.dumps({"format": 99, "kind": "plates"}), "format 99"),
        ("manifest.json", "[]", "not a model"),
        ("parts.onnx", "nonsense", "does not load"),
        ("presence.npy", array_bytes(np.zeros(2)), "presence finite and of shape"),
        ("templates.npy", array_bytes(np.array([{}], object)), "templates is damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_damaged_model_is_refused(tmp_path, member, content, message):
    with (
        zipfile.ZipFile(model_path("plates")) as whole,
        zipfile.ZipFile(tmp_path / "m.hdt", "w") as copy,
    ):
        for name in whole.namelist():
            copy.writestr(name, content if name == member else whole.read(name))

    with pytest.raises(ModelError, match=rf"m\.hdt: .*{message}"):
        hdtcore.load(tmp_path / "m.hdt")

"""Oversized pictures and model files are refused before they cost memory."""

import io
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

from hdtcore import DataError, ModelError, read_image
from hdtcore.images import IMAGE_SUFFIXES, MAX_PIXELS
from hdtcore.models.archive import MAX_BYTES, MAX_MEMBERS, Archive, read_archive
from hdtd import cli

MANIFEST = '{"format": 1, "kind": "plates"}'


def refused_cheaply(error, message, call):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def write_bomb(path, claimed, method=zipfile.ZIP_DEFLATED):
    """Write a member of 16 MiB, which the zip's directory says has `claimed` bytes."""
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as file:
        file.writestr("manifest.json", MANIFEST)
        file.writestr("root.onnx", bytes(16 * 2**20))
        file.filelist[-1].file_size = claimed


@pytest.mark.parametrize(
    ("claimed", "method", "message"),
    [
        (MAX_BYTES + 1, zipfile.ZIP_DEFLATED, "limit of 256 MiB"),
        (10, zipfile.ZIP_DEFLATED, "damaged"),
        (10, zipfile.ZIP_BZIP2, "neither stored nor deflated"),
    ],
)
def test_a_zip_bomb_is_not_unpacked(tmp_path, claimed, method, message):
    write_bomb(tmp_path / "m.hdt", claimed, method)
    refused_cheaply(ModelError, message, lambda: read_archive(tmp_path / "m.hdt"))


def test_a_huge_or_crowded_model_is_not_opened(tmp_path):
    with (tmp_path / "huge.hdt").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "crowded.hdt", "w") as file:
        for number in range(MAX_MEMBERS):
            file.writestr(str(number), "")
        file.writestr("manifest.json", MANIFEST)
    for path in tmp_path.glob("*.hdt"):
        refused_cheaply(ModelError, "limit of", lambda path=path: read_archive(path))


@pytest.mark.parametrize("dtype", ["<f8", "|V0"])
def test_an_array_that_claims_to_be_huge_is_refused(tmp_path, dtype):
    header = {"descr": dtype, "fortran_order": False, "shape": (2**55,)}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    archive = Archive(tmp_path, "plates", {"a.npy": stream.getvalue()}, ())
    with pytest.raises(ModelError, match=r"damaged|of shape"):
        archive.array("a", (-1,))


@pytest.mark.parametrize(
    "header",
    [
        b"P5 9000 9000 255\n",
        b"GIF89a" + struct.pack("<HH3xc4xHHxb", 9000, 9000, b",", 9000, 9000, 8),
        b"BM" + struct.pack("<I4xIIiiHH24x", 0, 54, 40, 60_000, -60_000, 1, 24),
    ],
    ids=["pgm", "gif", "bmp"],
)
def test_a_huge_picture_is_refused_and_8k_is_within_the_limit(tmp_path, header):
    assert MAX_PIXELS > 2 * 8192 * 4320
    (tmp_path / "huge.jpg").write_bytes(header)
    with pytest.raises(DataError, match="limit of 80,000,000 pixels"):
        read_image(tmp_path / "huge.jpg")


def test_only_the_listed_formats_are_decoded(tmp_path):
    picture = PIL.Image.new("L", (32, 24), 90)
    for suffix in IMAGE_SUFFIXES - {".heic", ".heif"}:  # which nothing here can write
        picture.save(tmp_path / f"a{suffix}")
        assert read_image(tmp_path / f"a{suffix}").shape == (24, 32)
    assert read_image(Path(__file__).with_name("grey.heic")).shape == (24, 32)
    picture.save(tmp_path / "program.jpg", "EPS")
    with pytest.raises(DataError, match="not a picture in a known format"):
        read_image(tmp_path / "program.jpg")


def test_a_model_that_fails_in_use_ends_a_command_with_one_line(monkeypatch, capsys):
    def command(**_):
        raise ModelError("the filter bank does not run")

    monkeypatch.setattr(cli, "app", command)
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert capsys.readouterr().err == "hdtd: the filter bank does not run\n"

"""The shipped plate model, through the library's public names, on rendered scenes."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdtcore
from hdtcore import Hints, ParameterError
from hdtcore.geometry import as_complex, bounding_box, box_corners, grow, side_lengths
from hdtcore.models.archive import read_archive
from hdtcore.plates.alphabet import fold
from hdtcore.plates.formats import formats_for
from hdtcore.plates.model import PlateModel
from hdtcore.plates.reader import Reader
from hdtcore.plates.rendering.decoys import paint_decoy
from scenery import TYPEFACES, add_plate, backdrop, scene


def texts(plates):
    return [plate.text for plate in plates]


@pytest.mark.parametrize(
    "placing",
    [
        {},
        {"invert": True},
        {"yaw": 45},
        {"yaw": -45},
        {"roll": 25},
        {"roll": -25, "yaw": 30},
        {"width": 620},
    ],
    ids=str,
)
def test_a_plate_is_read_and_its_corners_found(parser, placing):
    errors = []
    for seed in range(1, 6):
        image = backdrop()
        corners = add_plate(image, seed=seed, **placing)

        (plate,) = parser.parse(image)

        assert (plate.text, plate.format) == ("KT482XA", None)
        assert plate.whole or "width" in placing, "only the widest reaches the frame's edge"
        errors.append(np.abs(plate.corners - corners).max() / np.ptp(corners[:, 0]))
    assert np.median(errors) < 0.05


@pytest.mark.parametrize(
    ("design", "text", "rows"),
    [("short", "7HPK 253", 1), ("medium", "JRT-6429", 1), ("stacked", "59-T2/4736", 2)],
)
def test_each_layout_is_read_top_row_first(parser, design, text, rows):
    (plate,) = parser.parse(scene(text, design=design, width=110))

    assert (plate.text, plate.rows) == ("".join(filter(str.isalnum, text)), rows)


def test_a_plate_of_60_pixels_is_read_in_a_1080p_frame(parser):
    image = backdrop((1080, 1920))
    add_plate(image, width=60, centre=(1400, 300))

    assert texts(parser.parse(image)) == ["KT482XA"]


def test_infrared_glare_is_read(parser):
    dark = backdrop() // 8
    add_plate(dark)
    glowing = cv2.addWeighted(dark, 1.0, cv2.GaussianBlur(dark, (0, 0), 4), 0.7, 0)

    assert texts(parser.parse(glowing)) == ["KT482XA"]


def test_several_plates_come_best_first_and_complete(parser):
    image = backdrop()
    add_plate(image, centre=(150, 90))
    add_plate(image, "HC 3974 E", centre=(450, 260), width=100)

    plates = parser.parse(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))

    assert sorted(texts(plates)) == ["HC3974E", "KT482XA"]
    assert 1 >= plates[0].confidence >= plates[1].confidence > 0.5
    for plate in plates:
        assert "".join(character.text for character in plate.characters) == plate.text
        assert plate.candidates[0] == hdtcore.Reading(plate.text, plate.confidence)
        assert sum(candidate.confidence for candidate in plate.candidates) < 1.001


def test_blur_lowers_the_confidence(parser):
    sharp = scene(width=80)
    blurred = cv2.GaussianBlur(sharp, (0, 0), 2.2)

    assert parser.parse(sharp)[0].confidence > 0.9
    assert all(plate.confidence < 0.9 for plate in parser.parse(blurred))


def test_a_plate_cut_by_the_frame_is_never_sure(parser):
    places = [(x, 180) for x in [*range(-30, 70, 4), *range(570, 670, 4)]]
    places += [(320, y) for y in [*range(-6, 16, 2), *range(344, 366, 2)]]

    plates = [plate for place in places for plate in parser.parse(scene(centre=place))]

    assert {plate.text for plate in plates if plate.confidence >= 0.9} <= {"KT482XA"}
    assert {plate.text for plate in plates if plate.whole} <= {"KT482XA"}
    assert len({plate.text for plate in plates}) > 3, "the cuts took characters off"


@pytest.mark.parametrize("patterns", [[], ["?{3,7}"]], ids=["no formats", "any part fits"])
def test_a_plate_with_a_hidden_end_is_rarely_whole_or_sure(parser, patterns):
    rng, hints, parts = np.random.default_rng(0), Hints(formats=formats_for((), patterns)), []
    for seed in range(60):
        image = scene(seed=seed)
        edge = int(rng.uniform(-10, 40))
        image[100:, slice(320 + edge, 450) if seed % 2 else slice(190, 320 - edge)] = rng.integers(
            256
        )
        parts += [plate for plate in parser.parse(image, hints) if plate.text != "KT482XA"]

    assert len(parts) > 30
    assert sum(plate.whole for plate in parts) < 0.12 * len(parts)
    assert all(plate.whole or plate.confidence <= 0.5 for plate in parts)


def test_one_row_of_two_is_not_whole_where_no_format_is_so_short(parser):
    hints, parts = Hints(formats=formats_for(patterns=["##@# ####"])), []
    for seed in range(30):
        image = scene("59-T2/4736", design="stacked", width=110, seed=seed)
        image[slice(180, 300) if seed % 2 else slice(60, 180), 200:440] = 8 * seed
        parts += parser.parse(image, hints)

    assert len(parts) > 15
    assert not any(plate.whole or plate.confidence > 0.5 for plate in parts)


def test_a_short_plate_is_whole_once_a_pattern_allows_it(parser):
    image = scene("KT 482")

    assert [
        parser.parse(image, Hints(formats=formats))[0].whole
        for formats in ((), formats_for(["sk"]), formats_for(["sk"], ["KT482"]))
    ] == [True, False, True]


def test_ordinary_plates_are_whole(parser):
    images = [scene(seed=seed, width=70 + 2 * seed, yaw=seed - 20) for seed in range(40)]

    wholes = [plate.whole for image in images for plate in parser.parse(image)]

    assert sum(wholes) >= max(36, 0.95 * len(wholes))


def test_a_format_settles_look_alikes(parser):
    images = [scene("BO10 IOD", seed=seed, width=100) for seed in range(20)]
    hints = Hints(formats=formats_for(patterns=["@@## @@@"]))

    free, aided = (
        [plate for image in images for plate in parser.parse(image, some)] for some in (None, hints)
    )

    assert texts(aided).count("BO10IOD") >= texts(free).count("BO10IOD") + 4
    for before, after in zip(free, aided, strict=True):
        assert before.text in texts(after.candidates)
        assert after.format == ("@@## @@@" if hints.formats[0].fits(after.text) else None)


@pytest.mark.parametrize(
    ("text", "name"), [("KT482XA", "sk"), ("KT4X2XA", None), ("MR2FAST", None)]
)
def test_a_clear_plate_wins_whether_or_not_it_fits(parser, text, name):
    image, formats = scene(text), formats_for(["cz", "sk"])

    (plate,) = parser.parse(image, Hints(formats=formats))
    (crop,) = parser.parse_crop(image[150:210, 230:410], formats=formats)

    assert (plate.text, plate.format) == (crop.text, crop.format) == (text, name)
    assert plate.confidence > 0.9


def test_a_format_never_makes_a_read_sure(parser):
    hints, changed = Hints(formats=formats_for(patterns=["@@###@@"])), 0
    for seed in range(40):
        image = cv2.GaussianBlur(scene("KT-4B2-XA", seed=seed, width=80), (0, 0), 1.1)
        for before, after in zip(parser.parse(image), parser.parse(image, hints), strict=False):
            agreed = fold(before.text) == fold(after.text)
            changed += not agreed
            assert after.confidence <= max(0.7, before.confidence * agreed)
            assert sum(each.confidence for each in after.candidates) < 1.001

    assert changed >= 3, "the format overturned some reads"


def test_signs_badges_and_clocks_are_seldom_plates(parser):
    false = []
    for seed in range(200):
        image = backdrop(seed=seed)
        paint_decoy(np.random.default_rng(seed), TYPEFACES, image, (320, 180), 24)
        false += texts(parser.parse(image))

    assert len(false) <= 8, false


def test_hints_narrow_the_search(parser):
    image = backdrop()
    corners = add_plate(image, centre=(150, 90))
    nearly = tuple(map(tuple, corners + 9))

    assert texts(parser.parse(image, Hints(regions=((320, 0, 320, 360),)))) == []
    assert texts(parser.parse(image, Hints(regions=((-20, -20, 320, 220),)))) == ["KT482XA"]
    assert texts(parser.parse(image, Hints(regions=(), expected=(nearly,)))) == ["KT482XA"]


@pytest.mark.parametrize("roll", [-9, 0, 9])
def test_a_second_look_fits_the_text_of_a_loose_and_tilted_first(roll):
    model, image = PlateModel.from_archive(read_archive("plates")), backdrop()
    corners = add_plate(image, width=200, roll=roll)
    loose = box_corners(grow(bounding_box(corners), 20, 6))

    first = Reader(model.reader, model.templates).look(image, [loose])
    ((top_left, top_right, _, bottom_left),) = map(as_complex, first.straightened())

    assert np.angle(top_right - top_left, deg=True) == pytest.approx(roll, abs=2)
    assert abs(top_right - top_left) == pytest.approx(210, rel=0.15)
    assert abs(bottom_left - top_left) == pytest.approx(1.2 * side_lengths(corners)[1], rel=0.2)


def test_a_tall_crop_of_one_row_is_read_even_if_it_shows_no_outline(parser, monkeypatch):
    monkeypatch.setattr(parser, "outliner", lambda _: None)
    image = backdrop((100, 150))
    add_plate(image, "KT-4827", design="short", width=150)

    assert [(plate.text, plate.rows) for plate in parser.parse_crop(image)] == [("KT4827", 1)]


def test_a_tight_crop_is_read_and_a_blank_one_is_not(parser):
    image = backdrop()
    (left, top), _, (right, bottom), _ = add_plate(image).round().astype(int)

    assert texts(parser.parse_crop(image[top:bottom, left:right])) == ["KT482XA"]
    assert parser.parse_crop(np.full((40, 160), 128, np.uint8)) == []


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([(), (1,), (3,), (4,)]))
def test_noise_of_any_shape_has_no_plate(parser, height, width, channels):
    noise = np.random.default_rng(height).integers(0, 256, (height, width, *channels), np.uint8)

    assert parser.parse(noise[::-1]) == []
    assert all(plate.confidence < 0.5 for plate in parser.parse_crop(noise))


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "cv2.imread returns None"),
        (np.zeros((9, 9)), "float64"),
        (np.zeros((9, 9, 2), np.uint8), r"\(9, 9, 2\)"),
        (np.zeros((0, 9), np.uint8), r"\(0, 9\)"),
        (np.broadcast_to(np.uint8(0), (10000, 10000)), "10000x10000"),
    ],
)
def test_a_wrong_image_is_named(parser, image, message):
    with pytest.raises(ParameterError, match=message):
        parser.parse(image)


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import hdtcore; hdtcore.load('plates')", "torch zmq"),
        ("import hdtd.capture, hdtd.daemon", "torch numba onnxruntime"),
        ("import hdtd.cli", "numpy pydantic"),
    ],
)
def test_each_process_loads_only_what_it_needs(code, absent):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )

    assert set(absent.split()).isdisjoint(loaded.split())

"""Teaching objects and regions, and using the models, through the command line and the daemon."""

import json
import subprocess
import sys
import tomllib

import cv2
import numpy as np
import pytest

import hdtcore
from beasts import example, field, herd, save
from hdtcore.geometry import mask_overlap
from hdtd.traffic import write_clip
from portraits import portrait
from running import camera, daemon, hdtd, json_lines


def pairs(folder):
    return "--images", folder / "images", "--masks", folder / "masks"


def test_one_example_needs_no_pytorch_and_its_model_writes_masks(tmp_path):
    one, tests = save(tmp_path / "one", [example()]), save(tmp_path / "tests", [example(3)])
    cv2.imwrite(tests / "images" / "empty.png", field(4) * 0)
    without = "import sys; sys.modules['torch'] = None; from hdtd.cli import main; main()"
    subprocess.run(
        [
            sys.executable,
            "-c",
            without,
            "train",
            "object",
            *pairs(one),
            "--out",
            tmp_path / "pony.hdt",
        ],
        check=True,
    )

    result = hdtd(
        "parse",
        "--parser",
        tmp_path / "pony.hdt",
        tests / "images",
        "--masks",
        tmp_path / "m",
        "--draw",
        tmp_path / "d",
    )

    assert [[own["label"] for own in frame["objects"]] for frame in json_lines(result.stdout)] == [
        ["pony"],
        [],
    ]
    found, empty = (cv2.imread(tmp_path / "m" / name, -1) for name in ("beast3.png", "empty.png"))
    assert (np.unique(found).tolist(), empty.shape, empty.any()) == ([0, 255], (240, 320), False)
    assert mask_overlap(found > 0, example(3).mask) > 0.85
    assert len(list((tmp_path / "d").iterdir())) == 2


def test_masks_that_parse_wrote_are_replaced_but_never_those_drawn_by_hand(tmp_path, beast_model):
    save(tmp_path, [example(3)])
    drawn = (tmp_path / "masks" / "beast3.png").read_bytes()

    for _ in range(2):
        hdtd("parse", "--parser", beast_model, tmp_path / "images", "--masks", tmp_path / "masks")

    assert (tmp_path / "masks" / "beast3.png").read_bytes() == drawn
    assert sorted(path.stem for path in (tmp_path / "masks").iterdir()) == ["beast3", "beast3-2"]


def test_eval_scores_masks_and_empty_pictures_and_writes_a_report(tmp_path, beast_model):
    wrong = example(5)
    wrong.mask[:] = np.roll(wrong.mask, 90, 0)
    tests = save(tmp_path / "tests", [example(3), wrong])

    result = hdtd(
        "eval", "--parser", beast_model, tests, "--json", "--errors", "--report", tmp_path / "r"
    )
    (unmarked,) = json_lines(
        hdtd("eval", "--parser", beast_model, tests / "images" / "beast3.png", "--json").stdout
    )

    (score,) = json_lines(result.stdout)
    assert (score["detection"], len(score["mistakes"]), unmarked["false"]) == (0.5, 1, 1)
    page = (tmp_path / "r" / "report.html").read_text()
    assert (page.count("<img"), page.count("<polyline")) == (4 + 2, 4)


def test_labelled_points_become_the_leaves(tmp_path):
    lines = []
    for index in range(3):
        image, points = portrait(size=150 + 20 * index, yaw=8 * index - 8)
        cv2.imwrite(tmp_path / f"{index}.png", image)
        lines.append(json.dumps({"image": f"{index}.png", "points": points.tolist()}))
    (tmp_path / "points.jsonl").write_text("\n".join(lines))

    result = hdtd(
        "train",
        "object",
        "--images",
        tmp_path,
        "--points",
        tmp_path / "points.jsonl",
        "--out",
        tmp_path / "m.hdt",
    )

    assert result.returncode == 0, result.stderr
    image, points = portrait(centre=(250, 280), size=200, roll=8)
    found = hdtcore.load(tmp_path / "m.hdt").parse(image)[0]
    assert not found.mirrored
    assert np.hypot(*(found.boundary - points).T).mean() < 10


def test_the_learned_dictionary_trains_and_finds(tmp_path):
    pytest.importorskip("torch", reason="the train extra is not installed")
    options = ["--dictionary", "learned", "--effort", 0.04, "--out", tmp_path / "m.hdt"]

    result = hdtd(
        "train", "object", *pairs(save(tmp_path / "herd", herd(range(16)))), *options, timeout=300
    )

    assert result.returncode == 0, result.stderr
    parser, other = hdtcore.load(tmp_path / "m.hdt"), example(33)
    assert parser.model.bank is not None
    assert mask_overlap(parser.segment(other.image, parser.parse(other.image)[0]), other.mask) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--dictionary", "learned"], "needs 12 examples"),
        (["--out", __file__], "exists"),
        (["--val", "nowhere"], "no such folder"),
    ],
)
def test_a_lesson_that_cannot_work_gets_one_line(tmp_path, options, message):
    result = hdtd(
        "train",
        "object",
        *pairs(save(tmp_path, [example()])),
        "--out",
        tmp_path / "m.hdt",
        *options,
    )

    assert (result.returncode, message in result.stderr.splitlines()[-1]) == (2, True)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A folder with one labelled picture of a road between fields, and a model of it."""
    folder = save(tmp_path_factory.mktemp("street"), [])
    labels = np.zeros((240, 320), np.uint8)
    cv2.fillPoly(labels, [np.array([[130, 0], [190, 0], [280, 239], [40, 239]])], 1)
    image = np.where(labels[..., None], 70, (60, 170, 70)) + np.random.default_rng(0).normal(
        0, 8, (240, 320, 3)
    )
    cv2.imwrite(folder / "images" / "a.png", image.astype(np.uint8))
    cv2.imwrite(folder / "masks" / "a.png", labels)
    (folder / "classes.txt").write_text("grass\nroad\n")
    result = hdtd("train", "regions", *pairs(folder), "--out", folder / "m.hdt")
    assert result.returncode == 0, result.stderr
    return folder


def test_a_region_model_gives_shares_masks_a_score_and_a_zone(tmp_path, street):
    model = ("--parser", street / "m.hdt")

    (frame,) = json_lines(hdtd("parse", *model, street / "images", "--masks", tmp_path).stdout)
    (score,) = json_lines(hdtd("eval", *model, street, "--json").stdout)
    polygon = tomllib.loads(hdtd("zone", *model, street / "images").stdout)["polygon"]

    assert {own["label"]: own["share"] for own in frame["regions"]} == pytest.approx(
        {"grass": 0.53, "road": 0.47}, abs=0.03
    )
    assert (
        cv2.imread(tmp_path / "a.png", -1) == cv2.imread(street / "masks" / "a.png", -1)
    ).mean() > 0.96
    assert score["pixel_accuracy"] > 0.96
    assert cv2.contourArea(np.array(polygon, np.float32)) == pytest.approx(0.47, abs=0.05)


def test_classes_are_found_without_masks(tmp_path, street):
    result = hdtd(
        "train",
        "regions",
        "--images",
        street / "images",
        "--classes",
        2,
        "--out",
        tmp_path / "m.hdt",
    )

    assert result.returncode == 0, result.stderr
    regions = hdtcore.load(tmp_path / "m.hdt").parse(cv2.imread(street / "images" / "a.png"))
    assert [own.share for own in regions] == pytest.approx([0.53, 0.47], abs=0.05)


def test_the_daemon_sends_colour_to_the_models_that_need_it(tmp_path, beast_model, street):
    write_clip(
        tmp_path / "a.mp4", [example(2, centre=(130 + 9 * n, 120)).image for n in range(4)], rate=3
    )

    with daemon(
        tmp_path, camera("a.mp4", parsers=[str(beast_model), str(street / "m.hdt")])
    ) as running:
        last = running.wait_for("frame", lambda message: message["frame"] == 3)

    for model, kind in ((beast_model, "objects"), (street / "m.hdt", "regions")):
        assert (
            last[kind]
            == json_lines(hdtd("parse", "--parser", model, tmp_path / "a.mp4").stdout)[-1][kind]
        )
    assert [own["track"] for own in last["objects"]] == [1]

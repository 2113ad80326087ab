"""The shipped face model, through the library's public names, on drawn faces."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdtcore
from hdtcore import DataError, ParameterError
from hdtcore.faces import rotations
from hdtcore.faces.aligner import Aligner
from hdtcore.faces.habits import HABITS_SHAPE
from hdtcore.faces.labels import read_labels
from hdtcore.faces.markup import MIRRORED, framing
from hdtcore.faces.model import FaceModel
from hdtcore.faces.training.corpus import Portrait
from hdtcore.faces.training.labellers import learn_habits
from hdtcore.faces.training.solid import complete
from hdtcore.faces.windows import FaceCrop
from hdtcore.models.archive import read_archive
from portraits import SOLID, add_face, error, portrait, wall, write_pts
from running import hdtd, json_lines
from scenery import backdrop, scene


@pytest.mark.parametrize(
    "placing",
    [{}, {"size": 32}, {"size": 440}, {"roll": 45}, {"roll": -45}, {"centre": (70, 390)}],
    ids=str,
)
def test_a_face_is_found_and_aligned(faces, placing):
    image, points = portrait(**placing)

    (face,) = faces.parse(image)

    assert error(face, points) < 0.03
    assert (face.view, sum(face.visible), face.track) == ("frontal", 68, None)
    assert face.roll == pytest.approx(placing.get("roll", 0), abs=5)


@pytest.mark.parametrize(
    ("yaw", "view"), [(30, "left quarter"), (-30, "right quarter"), (65, "left half-profile")]
)
def test_a_turn_to_the_left_is_a_positive_yaw(faces, yaw, view):
    image, points = portrait(yaw=yaw)

    (face,) = faces.parse(image)

    assert (face.view, face.yaw) == (view, pytest.approx(yaw, rel=0.25))
    assert error(face, points) < 0.05


def test_the_far_side_of_a_profile_is_estimated_and_not_visible(faces):
    image, points = portrait(yaw=75)

    (face,) = faces.parse(image)

    assert [face.visible[point] for point in (0, 36, 45, 16)] == [False, False, True, True]
    assert np.hypot(*(face.landmarks - points)[36:42].T).mean() < 0.15 * 160


def test_a_raised_nose_is_a_positive_pitch(faces):
    up, down = (faces.parse(portrait(pitch=pitch)[0])[0].pitch for pitch in (20, -20))

    assert up > 8
    assert down < -8


def test_eyes_and_mouth_open_and_shut(faces):
    plain, blinking, gaping = (
        faces.parse(portrait(**how)[0])[0] for how in ({}, {"shut": 1}, {"gape": 1.5})
    )

    assert min(plain.eyes_open) > 0.8
    assert max(blinking.eyes_open) < 0.2
    assert plain.mouth_open < 0.1
    assert gaping.mouth_open > 0.4


def test_position_is_right_down_and_away_in_metres(faces):
    near, far = (faces.parse(portrait(centre=(480, 120), size=size)[0])[0] for size in (160, 80))

    assert near.position[0] > 0 > near.position[1]
    assert 0.4 < near.position[2] < 0.7
    assert far.position[2] == pytest.approx(2 * near.position[2], rel=0.06)


def test_the_crop_is_upright_and_the_same_for_any_roll_and_size(faces):
    crops = []
    for placing in ({}, {"roll": 40, "size": 300}):
        image, _ = portrait(**placing)
        (face,) = faces.parse(image)
        moved = cv2.transform(np.array([face.landmarks]), np.array(face.alignment))[0]
        assert moved[36:42].mean(0) == pytest.approx((38.3, 51.7), abs=3)
        assert moved[42:48].mean(0) == pytest.approx((73.5, 51.5), abs=3)
        crops.append(hdtcore.cut_face(image, face))
        warped = cv2.warpAffine(
            image, np.array(face.alignment), (112, 112), borderMode=cv2.BORDER_REPLICATE
        )
        assert cv2.absdiff(crops[-1], warped).mean() < 2

    assert cv2.absdiff(*crops).mean() < 10
    assert hdtcore.cut_face(cv2.merge([image] * 3), face, size=50, margin=1).shape == (50, 50, 3)
    with pytest.raises(ParameterError, match="got 0"):
        hdtcore.cut_face(image, face, size=0)


def test_a_crowd_is_found_whole_and_best_first(faces):
    image = wall((1080, 1920))
    places = [(100 + 170 * column, 110 + 210 * row) for column in range(11) for row in range(5)]
    for index, place in enumerate(places):
        add_face(image, place, 50 + index % 30, yaw=index % 5 * 12 - 24)

    found = faces.parse(image)

    assert len(found) == len(places)
    assert sorted(found, key=lambda face: -face.confidence) == found


def test_poor_light_and_a_tight_crop_are_no_obstacle(faces):
    image, points = portrait()
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    dim = (image / 6 + noise).clip(0, 255).astype(np.uint8)

    assert error(faces.parse(dim)[0], points) < 0.04
    assert (
        len(faces.parse(image[150:335, 235:405]))
        == len(faces.parse_crop(image[160:330, 240:400]))
        == 1
    )


@given(st.integers(1, 200), st.integers(1, 200), st.sampled_from([(), (3,)]))
def test_noise_of_any_shape_has_no_face(faces, height, width, channels):
    noise = np.random.default_rng(height).integers(0, 256, (height, width, *channels), np.uint8)

    assert faces.parse(noise) == faces.parse_crop(noise) == []


def test_scenery_has_no_face(faces):
    assert [
        faces.parse(image) for image in (scene(), wall(), *(backdrop(seed=n) for n in range(8)))
    ] == [[]] * 10


@given(st.floats(-100, 100), st.floats(-60, 60), st.floats(-60, 60))
def test_angles_and_matrices_agree(yaw, pitch, roll):
    rotation = rotations.from_angles(yaw, pitch, roll)

    assert rotations.from_axes(rotation[:, 0], rotation[:, 2]) == pytest.approx(rotation)
    assert rotations.from_angles(*rotations.to_angles(rotation)) == pytest.approx(
        rotation, abs=1e-6
    )
    assert rotations.mirrored(rotation) == pytest.approx(rotations.from_angles(-yaw, pitch, -roll))


def test_the_markup_mirrors_onto_itself():
    assert SOLID[0, MIRRORED] * (-1, 1, 1) == pytest.approx(SOLID[0])


@pytest.mark.parametrize("yaw", [-70, 10, 50])
def test_a_missing_yaw_and_null_points_are_fitted(yaw):
    _, points = portrait(yaw=yaw, roll=15)
    hidden = (SOLID[0, :, 0] * yaw < -15)[:, None]

    filled, rotation = complete(SOLID, np.where(hidden, np.nan, points), None)

    assert rotations.to_angles(rotation)[0] == pytest.approx(yaw, abs=6)
    assert np.abs(filled - points).max() < 8


def test_pts_files_count_from_one_and_wrong_ones_are_named(tmp_path):
    image, points = portrait()
    cv2.imwrite(tmp_path / "a.PNG", image)
    write_pts(tmp_path / "a.PTS", points, newline="\r\n\r\n")

    (label,) = read_labels(tmp_path)

    assert (label.image, np.array(label.points)) == ("a.PNG", pytest.approx(points, abs=0.01))
    write_pts(tmp_path / "a.PTS", points[:39])
    with pytest.raises(DataError, match=r"a\.PTS: expected 68 points, got 39"):
        read_labels(tmp_path)
    (tmp_path / "a.PNG").unlink()
    with pytest.raises(DataError, match="no picture"):
        read_labels(tmp_path)


@pytest.mark.usefixtures("faces")
def test_eval_counts_a_missed_face_as_a_failure(tmp_path):
    image, points = portrait()
    cv2.imwrite(tmp_path / "face.png", image)
    cv2.imwrite(tmp_path / "wall.png", wall())
    labels = [
        {"image": "face.png", "points": points.tolist(), "yaw": 20},
        {"image": "wall.png", "points": points.tolist()},
        {"image": "face.png", "faces": [{"box": [240, 110, 160, 210]}, {"box": [0, 0, 9, 9]}]},
        {"image": "face.png", "faces": []},
        {"image": "wall.png", "faces": []},
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))

    (score,) = json_lines(hdtd("eval", "--parser", "faces", tmp_path, "--json").stdout)

    counts = ("faces", "found", "whole", "whole_failures", "empty_scenes", "false_scenes")
    assert [score[name] for name in counts] == [3, 2, 2, 0.5, 2, 1]
    assert 0 < score["whole_error"] < 0.05
    assert score["yaw_error"] == pytest.approx(20, abs=4)


@pytest.fixture(scope="module")
def aligner_with():
    model = FaceModel.from_archive(read_archive("faces"))
    return lambda habits: Aligner(model.landmarks, model.trees, model.tree_weights, habits)


def test_polishing_favours_neither_side(aligner_with):
    aligner, (image, points) = (
        aligner_with(np.zeros(HABITS_SHAPE)),
        portrait(yaw=25, roll=10, size=80),
    )
    (face,) = aligner(image, [FaceCrop(*framing(points))])
    crop = replace(face.crop, x=639 - face.crop.x, angle=-face.crop.angle)

    own = aligner.polish(image, face)
    other = aligner.polish(cv2.flip(image, 1), replace(face, crop=crop))

    assert other.points[MIRRORED] * (-1, 1) + (639, 0) == pytest.approx(own.points, abs=0.2)
    assert rotations.mirrored(other.rotation) == pytest.approx(own.rotation, abs=0.01)


def test_many_crops_give_what_each_does_alone(faces):
    image, points = portrait()
    x, y, size, _ = framing(points)
    crops = [FaceCrop(x + shift, y, size) for shift in (0, 250, 20, -250, -20) * 2]

    together = faces.aligner(image, crops)

    assert [face is not None for face in together] == [True, False, True, False, True] * 2
    for crop, face in zip(crops, together, strict=True):
        if face:
            assert face.points == pytest.approx(faces.aligner(image, [crop])[0].points)


def test_a_habit_that_depends_on_the_shape_is_learned(aligner_with):
    plain = aligner_with(np.zeros(HABITS_SHAPE))

    def labelled(gape, roll):
        """Return a face whose labeller moves the chin aside by a third of the mouth's gap."""
        image, points = portrait(gape=gape, roll=roll)
        (face,) = plain(image, [FaceCrop(*framing(points))])
        points = face.points.copy()
        points[8] += (points[66] - points[62])[::-1] * (1, -1) / 3
        return Portrait(image, points, face.visible, np.ones(68), face.rotation, 1, plain=True)

    examples = [labelled(index / 10, index * 7 % 40 - 20) for index in range(16)]
    taught = aligner_with(learn_habits(np.random.default_rng(0), plain, examples * 8))

    for unseen in (labelled(0.05, 30), labelled(1.45, -30)):
        (face,) = taught(unseen.image, [FaceCrop(*framing(unseen.points))])
        assert face.points[8] == pytest.approx(unseen.points[8], abs=1.5)

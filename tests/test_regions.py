import dataclasses
import itertools

import cv2
import numpy as np
import pytest

from hdtcore.errors import DataError, ModelError, ParameterError
from hdtcore.fields.homogeneous import potts
from hdtcore.masks import UNLABELLED
from hdtcore.models.archive import read_archive
from hdtcore.regions.model import RegionModel
from hdtcore.regions.parser import RegionParser
from hdtcore.regions.scoring import Score
from hdtcore.regions.training import discover_regions, read_class_names, train_regions
from hdtcore.regions.zones import MAX_POINTS, suggest_polygon

NAMES = ("sky", "verge", "road", "never seen")
SKY, VERGE, ROAD, CAR = range(4)


def quiet(stage, done, steps, loss):
    assert 0 < done <= steps
    assert np.isfinite(loss)


def road_labels(horizon=90, centre=160):
    labels = np.full((240, 320), VERGE, np.uint8)
    labels[:horizon] = SKY
    corners = [(centre - 20, horizon), (centre + 20, horizon), (290, 239), (30, 239)]
    return cv2.fillPoly(labels, [np.array(corners)], ROAD)


def scene(seed):
    rng = np.random.default_rng(seed)
    labels = road_labels(int(rng.integers(70, 110)), int(rng.integers(120, 200)))
    colours = np.array([(230, 190, 150), (50, 130, 60), (90, 90, 90)])[labels]
    grain = rng.normal(size=(*labels.shape, 1)) * np.array([2, 25, 6])[labels, None]
    return (colours + grain).clip(0, 255).astype(np.uint8), labels


def write_pair(folder, picture, labels, stem="a"):
    pair = folder / f"{stem}.png", folder / f"{stem}-labels.png"
    for path, pixels in zip(pair, (picture, labels), strict=True):
        cv2.imwrite(str(path), pixels)
    return pair


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A model from one picture, which is partly unlabelled and not of the working size."""
    picture, labels = (cv2.resize(a, (480, 270), interpolation=cv2.INTER_NEAREST) for a in scene(0))
    labels[:, :30] = UNLABELLED
    pair = write_pair(tmp_path_factory.mktemp("taught"), picture, labels)
    return train_regions([pair], NAMES, seed=0, progress=quiet)


@pytest.fixture(scope="module")
def discovered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovered")
    images = [write_pair(folder, *scene(seed), stem=seed)[0] for seed in range(4)]
    return discover_regions(images, 3, seed=0, progress=quiet)


def test_one_picture_teaches_another_view(taught):
    picture, labels = scene(1)
    parser = RegionParser(taught)
    assert (parser.segment(picture) == labels).mean() > 0.95
    regions = parser.parse(picture)
    shares = [region.share for region in regions]
    assert shares == sorted(shares, reverse=True)
    wanted = dict(zip(NAMES, np.bincount(labels.ravel()) / labels.size, strict=False))
    assert {region.label: region.share for region in regions} == pytest.approx(wanted, abs=0.03)
    assert parser.parse_crop(picture) == regions


def test_classes_are_discovered_from_the_top_down(discovered):
    picture, labels = scene(9)
    assert discovered.labels == ("class0", "class1", "class2")
    assert (RegionParser(discovered).segment(picture) == labels).mean() > 0.88


def test_discovery_copes_with_a_blank_picture(tmp_path):
    blank = np.zeros((1, 1), np.uint8)
    model = discover_regions(write_pair(tmp_path, blank, blank)[:1], 2, seed=0, progress=quiet)
    assert sum(region.share for region in RegionParser(model).parse(blank)) == pytest.approx(1)


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 1, 3), (1, 5000, 3), (900, 2, 1), (300, 200, 4), (4320, 7680)]
)
def test_any_size_is_parsed(taught, shape):
    image, parser = np.full(shape, 90, np.uint8), RegionParser(taught)
    labels = parser.segment(image)
    assert (labels.shape, labels.dtype) == (shape[:2], np.uint8)
    assert sum(region.share for region in parser.parse(image)) == pytest.approx(1)


def test_views_of_arrays_are_parsed_and_other_types_refused(taught):
    parser, mirrored = RegionParser(taught), scene(2)[0][:, ::-1]
    assert parser.parse(mirrored) == parser.parse(mirrored.copy())
    with pytest.raises(ParameterError, match="uint8"):
        parser.parse(mirrored.astype(float))


@pytest.mark.parametrize("kind", ["taught", "discovered"])
def test_a_saved_model_gives_the_same_labels(kind, request, tmp_path):
    model, picture = request.getfixturevalue(kind), scene(3)[0]
    model.save(tmp_path / "model.hdt")
    loaded = RegionModel.from_archive(read_archive(tmp_path / "model.hdt"))
    assert RegionParser(loaded).parse(picture) == RegionParser(model).parse(picture)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": NAMES[:3]}, "layer_2"),
        ({"labels": ("a", "a", "b", "c")}, "different class names"),
        ({"field": potts(4, 1, np.array([(0, 500)]))}, "within the grid"),
        ({"field": potts(4, 1e30)}, "potentials"),
    ],
)
def test_a_damaged_model_is_refused(taught, tmp_path, changes, message):
    dataclasses.replace(taught, **changes).save(tmp_path / "model.hdt")
    with pytest.raises(ModelError, match=message):
        RegionModel.from_archive(read_archive(tmp_path / "model.hdt"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.full((240, 320), 4), "a-labels.png: expected class indices from 0 to 3.* got 4"),
        (np.full((240, 320), UNLABELLED), "nothing is labelled"),
        (np.where(road_labels() == ROAD, ROAD, UNLABELLED), "only class 2 is labelled"),
        (np.zeros((24, 32)), "32x24"),
    ],
)
def test_bad_label_images_are_named(tmp_path, labels, message):
    pair = write_pair(tmp_path, scene(0)[0], labels.astype(np.uint8))
    with pytest.raises(DataError, match=message):
        train_regions([pair], NAMES, seed=0, progress=quiet)


def test_training_needs_pictures_and_two_classes(tmp_path):
    with pytest.raises(DataError, match="got none"):
        train_regions([], NAMES, seed=0, progress=quiet)
    with pytest.raises(DataError, match="got none"):
        discover_regions([], 3, seed=0, progress=quiet)
    with pytest.raises(DataError, match="2 to 64 classes, got 1"):
        discover_regions([tmp_path / "a.png"], 1, seed=0, progress=quiet)


def test_class_names_are_read_as_people_save_them(tmp_path):
    path = tmp_path / "classes.txt"
    path.write_bytes("\ufeffsky\r\n\r\n  parked car \r\nstraße\r\n \r\n".encode())
    assert read_class_names(path) == ["sky", "parked car", "straße"]
    for text, message in (("\n", "got 0"), ("sky\nroad\nsky", "'sky' again")):
        path.write_text(text)
        with pytest.raises(DataError, match=f"classes.txt: .*{message}"):
            read_class_names(path)


def test_scores_count_only_labelled_pixels():
    score = Score()
    assert score.cells() == {
        "files": "0",
        "pixel accuracy": "",
        "class accuracy": "",
        "mean IoU": "",
    }
    truth, predicted = np.array([[[0, 0, 0, 1, 1, 255]], [[0, 0, 1, 1, 2, 0]]], np.uint8)
    score.add(truth, predicted, "a.png")
    assert score.figures() == pytest.approx(
        {"files": 1, "pixel_accuracy": 0.6, "mean_class_accuracy": 7 / 12, "mean_iou": 0.5}
    )
    score.add(truth, truth)
    assert score.cells()["pixel accuracy"] == "80.0%"
    assert score.mistakes == ["a.png: 60.0% of pixels right"]
    with pytest.raises(ParameterError, match="one shape"):
        score.add(truth, predicted.T)


def overlap_with_road(polygon):
    corners = np.round(np.multiply(polygon, (319, 239))).astype(np.int32)
    zone, road = (
        cv2.fillPoly(np.zeros((240, 320), np.uint8), [corners], 1) > 0,
        road_labels() == ROAD,
    )
    return (zone & road).sum() / (zone | road).sum()


@pytest.mark.parametrize(
    "vehicle", [np.s_[150:190, 140:180], np.s_[170:215, 40:130], np.s_[160:190, :]]
)
def test_a_vehicle_leaves_no_hole_notch_or_cut_in_the_zone(vehicle):
    labels = road_labels()
    labels[vehicle] = CAR
    labels[10:25, 10:25] = ROAD
    polygon = suggest_polygon([labels], [ROAD])
    assert 3 <= len(polygon) <= MAX_POINTS
    assert 0 <= np.min(polygon) <= np.max(polygon) <= 1
    assert overlap_with_road(polygon) > 0.95
    around = itertools.pairwise([*polygon, polygon[0]])
    assert sum(a[0] * b[1] - a[1] * b[0] for a, b in around) > 0  # clockwise, with y down


def test_several_frames_outvote_traffic_and_mistakes():
    frames = [road_labels() for _ in range(4)]
    frames[0][120:, :160] = frames[1][120:, :160] = CAR
    frames[2][90:] = ROAD
    assert overlap_with_road(suggest_polygon(iter(frames), {ROAD})) > 0.95


def test_no_zone_is_suggested_without_the_class():
    with pytest.raises(DataError, match="no zone"):
        suggest_polygon([road_labels()], [CAR])
    with pytest.raises(DataError, match="got none"):
        suggest_polygon([], [ROAD])

"""Teaching an object and finding it, through the library."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdtcore
from beasts import add_beast, example, field, herd
from hdtcore import DataError, ModelError, Stream
from hdtcore.features.classic import LEAF_FEATURES
from hdtcore.features.orientations import CELL, orientation_cells
from hdtcore.geometry import as_points, mask_box, mask_overlap, overlap
from hdtcore.hdt import Or
from hdtcore.hdt.problem import ParseProblem
from hdtcore.objects.dictionaries import classic_terms
from hdtcore.objects.parser import ObjectParser
from hdtcore.objects.scan import Scanner
from hdtcore.objects.structure import aggregate
from hdtcore.objects.training.examples import Frame
from hdtcore.objects.training.potentials import ClassicProblem
from hdtcore.objects.training.recipe import teach
from hdtcore.tracking.objects import ObjectTracker


@pytest.fixture(scope="module")
def taught(beast_model):
    return hdtcore.load(beast_model)


@pytest.fixture(scope="module")
def herd_model():
    return teach(herd(range(20)), herd(range(20, 28)))


@pytest.mark.parametrize(
    "placing",
    [
        {},
        {"size": 80, "centre": (240, 170)},
        {"size": 240},
        {"tilt": 18},
        {"tilt": -18, "mirrored": True},
    ],
    ids=str,
)
def test_one_example_finds_and_segments_another(taught, placing):
    other = example(3, **placing)

    (found,) = taught.parse(other.image)

    assert mask_overlap(taught.segment(other.image, found), other.mask) > 0.85
    assert overlap(found.box, mask_box(other.mask)) > 0.7
    assert (found.label, found.mirrored) == ("beast", placing.get("mirrored", False))
    assert found.parts[-1].angle == pytest.approx(placing.get("tilt", 0), abs=9)


def test_the_parts_make_one_tree_whose_leaves_are_the_boundary(taught):
    other = example(4)
    (found,) = taught.parse(other.image)
    outside = cv2.distanceTransform((~other.mask).view(np.uint8), cv2.DIST_L2, 3)
    inside = cv2.distanceTransform(other.mask.view(np.uint8), cv2.DIST_L2, 3)

    assert found.boundary == tuple((part.x, part.y) for part in found.parts[:24])
    assert np.mean([(outside + inside)[round(y), round(x)] for x, y in found.boundary]) < 4
    assert found.parts[-1].parent is None
    for index, part in enumerate(found.parts[:-1]):
        assert part.parent in [later.name for later in found.parts[index + 1 :]]


def test_several_are_all_found_and_none_where_there_is_none(taught):
    image = field(5, (480, 640))
    places = [(x, y) for x in (110, 320, 530) for y in (120, 360)]
    masks = [add_beast(image, place, seed=n, mirrored=n % 2) for n, place in enumerate(places)]

    found = taught.parse(image)

    assert len(found) == len(masks)
    assert all(max(overlap(own.box, mask_box(mask)) for own in found) > 0.7 for mask in masks)
    assert sum(len(taught.parse(field(seed))) for seed in range(10, 20)) <= 1


@given(st.integers(1, 120), st.integers(1, 120), st.sampled_from([(), (3,), (4,)]))
def test_a_flat_picture_of_any_shape_has_no_object(taught, height, width, channels):
    assert taught.parse(np.full((height, width, *channels), 90, np.uint8)) == []


def test_an_object_keeps_its_track_in_video(taught):
    stream, tracks = Stream(taught), []
    for index in range(20):
        frame = example(2, centre=(110 + 5 * index, 120)).image
        tracks.append([found.track for found in stream.process(frame, index / 25).results])

    assert tracks == [[1]] * 20
    assert stream.process(field(2), 0.8).results == []


def test_a_doubtful_object_is_shown_in_video_only_once_it_has_been_likely(taught):
    (found,), tracker, shown = taught.parse(example(2).image), ObjectTracker(1), []

    for index, confidence in enumerate([0.2, 0.4, 0.7, 0.2]):
        tracker.update([replace(found, confidence=confidence)], index / 25, (320, 240))
        shown.append(len(tracker.visible))

    assert shown == [0, 0, 1, 1]


def test_many_examples_give_an_or_node_for_the_head_and_find_both_postures(herd_model):
    parser, tests = ObjectParser(herd_model), herd(range(40, 50))

    masks = [parser.segment(own.image, *parser.parse(own.image)) for own in tests]

    assert any(isinstance(node, Or) for node in herd_model.structure.hierarchy.nodes)
    assert min(mask_overlap(mask, own.mask) for mask, own in zip(masks, tests, strict=True)) > 0.85
    assert not any(parser.parse(field(seed)) for seed in range(60, 70))


def test_the_perceptron_improves_on_the_default_and_its_weights_are_kept(herd_model):
    history, default = herd_model.history, herd_model.structure.hierarchy.default_weights

    assert history[0, 0] == history[0, 1], "plain and averaged both start from the default"
    assert history[:, 2].min() < history[0, 2]
    assert not np.allclose(herd_model.hdt_weights, default)


@pytest.mark.parametrize("degrees", [0, 3, -6])
def test_a_symmetrical_object_is_not_mirrored_even_if_its_examples_lean(taught, degrees):
    half = np.random.default_rng(0).uniform(-20, 20, (12, 2)) @ (1, 1j)
    leaves = np.append(half, -half.conj()) * np.exp(1j * np.radians(degrees))
    shapes = np.broadcast_to(as_points(leaves), taught.model.shapes.shape)

    assert replace(taught.model, shapes=shapes).symmetrical
    assert not taught.model.symmetrical


def test_a_speck_in_the_mask_changes_nothing(taught):
    speckled = example()
    speckled.mask[2:4, 2:4] = True

    assert teach([speckled]).templates == pytest.approx(taught.model.templates)


def test_an_energy_is_weights_times_features_down_to_each_log_ratio(herd_model):
    model, structure = herd_model, herd_model.structure
    window = cv2.cvtColor(cv2.resize(model.picture, None, fx=0.5, fy=0.5), cv2.COLOR_BGR2YCrCb)
    terms, _ = classic_terms(window, model.priors[0])
    parsing = ParseProblem(structure.hierarchy, model.pruning, 2.0, always_present=True)
    problem = ClassicProblem(parsing, structure, model.ratios, model.term_weights != 0)
    weights = np.append(model.hdt_weights, model.term_weights)

    parse = problem.best(weights, terms)

    assert len(LEAF_FEATURES) == 27
    assert -weights @ problem.features(terms, parse) == pytest.approx(parse.energy, abs=0.02)


def test_contours_are_matched_part_to_part_even_when_an_example_faces_the_other_way():
    reference = example(0)
    frame, _ = Frame.around([reference], 24)
    leaves = frame.specimen(reference).true_leaves - (160, 120)

    other = frame.specimen(example(0, centre=(140, 130), size=200, mirrored=True))

    expected = leaves * (-200 / 150, 200 / 150) + (140, 130)
    assert other.place.mirrored
    assert np.hypot(*(other.true_leaves - expected).T).mean() < 4


@given(st.integers(3, 128))
def test_aggregation_groups_neighbours_into_one_tree(count):
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)

    parents = aggregate(np.column_stack([np.cos(turns), np.sin(turns)]))

    sizes = np.bincount(parents[:-1])[count:]
    assert (parents[-1], sizes.min() >= 2, sizes.max() <= 4) == (-1, True, True)
    assert (parents[:count] == np.roll(parents[:count], 1)).sum() >= count - len(
        set(parents[:count])
    )


def test_the_scan_equals_a_plain_correlation():
    rng = np.random.default_rng(0)
    picture, templates = field(1, (64, 96)), rng.normal(0, 1, (5, 7, 8, 8))
    templates[1:], blank = 0, np.full(8, 0.1)
    cells = np.pad(orientation_cells(picture) - blank, ((3, 3), (3, 3), (0, 0)))
    scores = np.einsum(
        "yxcrk,rkc->yx",
        np.lib.stride_tricks.sliding_window_view(cells, (7, 8), (0, 1)),
        templates[0],
    )
    row, column = np.unravel_index(scores.argmax(), scores.shape)

    both = Scanner(templates, blank)
    best = max(
        (own for own in both(picture, 1.0, 0.0) if not own.place.mirrored),
        key=lambda own: own.score,
    )
    flipped = max(own.score for own in both(cv2.flip(picture, 1), 1.0, 0.0) if own.place.mirrored)

    assert best.score == pytest.approx(scores.max(), rel=1e-4) == flipped
    assert (best.place.x, best.place.y) == pytest.approx(
        ((column + 1) * CELL, (row + 0.5) * CELL), abs=3
    )


def test_wrong_examples_and_a_damaged_model_are_named(tmp_path, herd_model):
    with pytest.raises(DataError, match="beast0: expected a mask of 100 pixels"):
        teach([replace(example(), mask=np.zeros((240, 320), bool))])
    replace(herd_model, parents=herd_model.parents[::-1]).save(tmp_path / "bad.hdt")
    with pytest.raises(ModelError, match=r"bad\.hdt: expected each part"):
        hdtcore.load(tmp_path / "bad.hdt")

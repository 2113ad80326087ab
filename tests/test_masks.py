"""Masks, points and boxes as people save them."""

import json

import cv2
import numpy as np
import PIL.Image
import pytest

from hdtcore import DataError
from hdtcore.geometry import mask_overlap
from hdtcore.masks import pair_files, read_label_image, read_mask
from hdtcore.objects.labels import read_folder, read_labels

CORNERS = [[10, 8], [50, 12], [40, 34], [14, 30]]
MASK = cv2.fillPoly(np.zeros((40, 60), np.uint8), [np.array(CORNERS)], 1)


def palette(indices, colours):
    picture = PIL.Image.fromarray(indices).convert("P")
    picture.putpalette([level for index in range(256) for level in colours.get(index, (0, 0, 0))])
    return picture


def with_alpha(alpha):
    noise = np.random.default_rng(0).integers(0, 256, (*MASK.shape, 3), np.uint8)
    return PIL.Image.fromarray(np.dstack([noise, alpha]))


RIM = cv2.dilate(MASK, np.ones((5, 5))) - MASK
LEFT = np.arange(60) < 30
WAYS = {
    "0 and 1.png": PIL.Image.fromarray(MASK),
    "0 and 255.png": PIL.Image.fromarray(MASK * 255),
    "one bit.png": PIL.Image.fromarray(MASK > 0),
    "sixteen bits.png": PIL.Image.fromarray(MASK.astype(np.uint16) * 300),
    "soft.png": PIL.Image.fromarray(cv2.blur(MASK * 255, (3, 3))),
    "compressed.jpg": PIL.Image.fromarray(MASK * 255),
    "dark red.png": PIL.Image.fromarray(np.dstack([MASK * 128, MASK * 0, MASK * 0])),
    "palette.png": palette(MASK, {1: (128, 0, 0)}),
    "palette with a rim.png": palette(
        MASK * 13 + RIM * 255, {13: (192, 0, 128), 255: (224, 224, 192)}
    ),
    "palette without black.png": palette(MASK, {0: (68, 1, 84), 1: (253, 231, 37)}),
    "grey with a rim.png": PIL.Image.fromarray(MASK * 13 + RIM * 255),
    "two colours.png": PIL.Image.fromarray(
        np.dstack([MASK * LEFT * 255, MASK * ~LEFT * 90, MASK * 0]).astype(np.uint8)
    ),
    "two indices.png": PIL.Image.fromarray(MASK + MASK * LEFT),
    "all but opaque.png": PIL.Image.fromarray(np.dstack([MASK * 255] * 3 + [255 - MASK * LEFT])),
    "cut out.png": with_alpha(MASK * 255),
    "opaque.png": PIL.Image.fromarray(MASK * 255).convert("RGBA"),
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_a_mask_gives_the_same_one(tmp_path, name):
    WAYS[name].save(tmp_path / name)

    assert mask_overlap(read_mask(tmp_path / name, MASK.shape), MASK > 0) > 0.99


def test_labelme_polygons_may_lie_beside_their_pictures(tmp_path):
    shapes = [{"label": "beast", "points": CORNERS, "shape_type": "polygon"}]
    shapes.append({"label": "eye", "points": [[3, 3]], "shape_type": "point"})
    shapes.append({"label": "tree", "points": [[0, 0], [5, 5]], "shape_type": "rectangle"})
    (tmp_path / "A.json").write_text(
        json.dumps({"shapes": shapes, "imageHeight": 40, "imageWidth": 60})
    )
    cv2.imwrite(tmp_path / "a.JPG", MASK)

    (label,) = read_folder(tmp_path)

    assert np.array_equal(label.example("Beast").mask, MASK > 0)
    with pytest.raises(DataError, match="the labels beast, tree"):
        label.example()


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (MASK * 0, "is empty"),
        (255 - MASK * 255, "seems inverted"),
        (MASK * 0 + 255, "covers the whole"),
        (MASK[:30], "is 60x30, but its picture is 60x40"),
    ],
)
def test_a_useless_mask_is_named(tmp_path, mask, message):
    cv2.imwrite(tmp_path / "m.png", mask)
    with pytest.raises(DataError, match=rf"m\.png: the mask {message}"):
        read_mask(tmp_path / "m.png", MASK.shape)


def test_label_images_are_indices_and_never_colours(tmp_path):
    WAYS["palette with a rim.png"].save(tmp_path / "indices.png")
    WAYS["dark red.png"].save(tmp_path / "colours.png")

    assert np.unique(read_label_image(tmp_path / "indices.png", MASK.shape)).tolist() == [
        0,
        13,
        255,
    ]
    with pytest.raises(DataError, match="got colours"):
        read_label_image(tmp_path / "colours.png", MASK.shape)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("images/b.jpg", r"b\.jpg: no mask"),
        ("masks/b.png", r"b\.png: no picture"),
        ("masks/A.json", "same stem"),
    ],
)
def test_an_unmatched_file_is_named(tmp_path, extra, message):
    for name in ("images/a.jpg", "images/.DS_Store", "images/Thumbs.db", "masks/a.png", extra):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(DataError, match=message):
        pair_files(tmp_path / "images", tmp_path / "masks")


@pytest.mark.parametrize(
    "text",
    [
        "name,x,y,width,height\na,1.5,2,30,20\n",
        "\ufeffMy boxes\r\n\r\nName;X;Y;Width;Height;Note\r\nA.png;1,5;2;30;20\r\n;;;;\r\n",
        'width\theight\tname\tx\ty\n30\t20\t"a"\t1.5\t2',
    ],
)
def test_boxes_are_read_as_spreadsheets_save_them(tmp_path, text):
    cv2.imwrite(tmp_path / "a.png", MASK)
    (tmp_path / "boxes.csv").write_bytes(text.encode())

    assert [label.box for label in read_folder(tmp_path)] == [(1.5, 2, 30, 20)]


def test_a_photograph_is_no_mask_and_labels_that_match_nothing_are_refused(tmp_path):
    (tmp_path / "images").mkdir()
    cv2.imwrite(picture := tmp_path / "images" / "a.png", MASK * np.arange(60, dtype=np.uint8) * 4)
    (points := tmp_path / "points.jsonl").write_text('{"image": "b.png", "points": [[1, 2]]}')

    with pytest.raises(DataError, match="many grey levels"):
        read_mask(picture, MASK.shape)
    with pytest.raises(DataError, match=r"masks/ or boxes\.csv beside"):
        read_folder(tmp_path)
    with pytest.raises(DataError, match="no whole set of points"):
        read_labels(picture, picture, points)

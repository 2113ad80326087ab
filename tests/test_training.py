"""`hdtd train` for plates and faces, on tiny rendered data sets. These need the `train` extra."""

import json
import re

import cv2
import numpy as np
import pytest

import hdtcore
from hdtcore.features.filterbank import FilterBank
from hdtcore.geometry import bounding_box, box_corners
from hdtcore.models.archive import read_archive
from hdtcore.plates.model import PlateModel
from hdtcore.plates.reader import Reader
from hdtcore.plates.rendering.designs import render_plate
from hdtcore.plates.training.corpus import RealPlate
from hdtcore.plates.training.respelling import Respeller
from portraits import add_face, error, portrait, wall, write_pts
from running import hdtd
from scenery import TYPEFACES, add_plate, backdrop, scene

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from hdtcore.learning import descent  # noqa: E402
from hdtcore.learning.folding import fold_stem  # noqa: E402
from hdtcore.plates.training.root_net import root_net  # noqa: E402

pytestmark = pytest.mark.usefixtures("parser")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    labels = {"crops": [], "scenes": []}

    def add(kind, image, **label):
        name = f"{len(labels[kind])}.jpg"
        (root / kind / "train").mkdir(parents=True, exist_ok=True)
        cv2.imwrite(root / kind / "train" / name, image)
        labels[kind].append(json.dumps({"image": name, **label}))

    for index in range(100):
        plate = render_plate(rng, TYPEFACES)
        add("crops", plate.image, text=plate.text, rows=len(plate.rows))
        image, text = backdrop((160, 240), index), f"AB{index * 37 + 1000}"
        box = bounding_box(add_plate(image, text, width=90, seed=index))
        add("scenes", image, plates=[{"box": box, "text": text}])
        if index < 50:
            add("scenes", backdrop((160, 240), index), plates=[])
    for kind, lines in labels.items():
        (root / kind / "train" / "labels.jsonl").write_text("\n".join(lines))
    return root


def test_training_from_nothing_writes_a_model_and_guards_its_checkpoints(tmp_path, data):
    command = ["train", "plates", "--data", data, "--out", tmp_path / "m.hdt", "--fonts", tmp_path]

    trained = hdtd(*command, "--effort", 0.0003, timeout=300)
    changed = hdtd(*command, "--effort", 0.0003, "--seed", 1)

    assert trained.returncode == 0, trained.stderr
    assert "reader-settled: step 15 of 15" in trained.stderr
    assert hdtcore.load(tmp_path / "m.hdt").parse(backdrop()) == []
    assert (changed.returncode, "other seed" in changed.stderr) == (2, True)


def test_a_fine_tuned_model_still_reads(tmp_path, data):
    options = ["--from", "plates", "--effort", 0.002, "--fonts", tmp_path]

    result = hdtd(
        "train", "plates", "--data", data, "--out", tmp_path / "m.hdt", *options, timeout=300
    )

    assert result.returncode == 0, result.stderr
    assert [plate.text for plate in hdtcore.load(tmp_path / "m.hdt").parse(scene())] == ["KT482XA"]


def test_respelt_plates_show_their_new_texts_in_the_old_pattern():
    model, rng = PlateModel.from_archive(read_archive("plates")), np.random.default_rng(0)
    reader, texts, plates = Reader(model.reader, model.templates), ["KT482XA", "HM375EP"], []
    for text, label in [*zip(texts, texts, strict=True), ("RB906CD", "WW111WW")]:
        image = backdrop()
        corners = add_plate(image, text, width=200)
        plates.append(RealPlate(image, bounding_box(corners), label, 1, corners))

    respeller = Respeller(plates, reader)
    drawn = [respeller.draw(rng) for _ in range(20)]

    reads = [reader.glance(own.image, box_corners(own.box), 1).candidates[0].text for own in drawn]
    assert [row.text for row in respeller.rows] == texts  # the mislabelled one is left out
    assert len({own.text for own in drawn}) > 15
    assert all(re.fullmatch(r"[A-Z]{2}\d{3}[A-Z]{2}", own.text) for own in drawn)
    assert sum(read == own.text for read, own in zip(reads, drawn, strict=True)) >= 18


def test_faces_are_trained_from_pts_files_and_fine_tuned(tmp_path):
    portraits, scenes = (tmp_path / kind / "train" for kind in ("landmarks", "scenes"))
    portraits.mkdir(parents=True)
    scenes.mkdir(parents=True)
    for index in range(60):
        image = wall((160, 160))
        write_pts(portraits / f"{index}.pts", add_face(image, (80, 80), 60, yaw=index * 2 - 60))
        cv2.imwrite(portraits / f"{index}.png", image)
        cv2.imwrite(scenes / f"{index}.jpg", backdrop((120, 160), index))
    labels = (json.dumps({"image": f"{index}.jpg", "faces": []}) for index in range(60))
    (scenes / "labels.jsonl").write_text("\n".join(labels))

    def train(name, *options):
        result = hdtd(
            "train", "faces", "--data", tmp_path, "--out", tmp_path / name, *options, timeout=300
        )
        assert result.returncode == 0, result.stderr
        return hdtcore.load(tmp_path / name), result.stderr

    untrained, log = train("new.hdt", "--effort", 0.0002)
    tuned, _ = train("tuned.hdt", "--effort", 0.002, "--from", "faces")

    image, points = portrait()
    assert "landmarks: step 4 of 4" in log
    assert untrained.parse(wall()) == []
    assert error(*tuned.parse(image), points) < 0.03


def test_a_folded_stem_gives_the_same_maps():
    net = root_net()
    descent.restore_state(net, read_archive("plates").array("root_state", (-1,)))
    graph = descent.to_onnx(net, (96, 96), any_size=True)
    plain, folded = FilterBank(graph), FilterBank(fold_stem(graph))

    assert folded(scene()[None]) == pytest.approx(plain(scene()[None]), abs=1e-3)
    for side in range(30, 38):
        assert folded(backdrop((side, 41))[None]).shape == plain(backdrop((side, 41))[None]).shape


def test_a_model_of_another_run_is_not_replaced(tmp_path, data):
    (tmp_path / "m.hdt").write_text("precious")

    result = hdtd("train", "plates", "--data", data, "--out", tmp_path / "m.hdt")

    assert (result.returncode, (tmp_path / "m.hdt").read_text()) == (2, "precious")


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(descent, "_CHECKPOINT_SECONDS", -1)

    def train(folder, stop_at=None):
        torch.manual_seed(0)
        net = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(3)))
        folder.mkdir(exist_ok=True)
        steps = []

        def loss(rng):
            return net(torch.from_numpy(rng.random((8, 4), np.float32))).square().mean()

        def progress(_name, done, _steps, _loss):
            steps.append(done)
            if done == stop_at:
                raise KeyboardInterrupt

        descent.descend(
            net,
            loss,
            descent.Schedule("toy", 20, 0.1, 0.0),
            folder=folder,
            seed=0,
            progress=progress,
        )
        return steps[0], descent.flatten_state(net)

    _, straight = train(tmp_path / "straight")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", stop_at=12)
    resumed_at, resumed = train(tmp_path / "broken")

    assert resumed_at == 11
    assert np.array_equal(straight, resumed)

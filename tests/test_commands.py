"""The commands that need no running daemon, as a user types them."""

import json

import cv2
import pytest

from hdtcore.geometry import bounding_box
from running import camera, hdtd, json_lines
from scenery import add_plate, backdrop, scene

pytestmark = pytest.mark.usefixtures("parser")


def test_each_bad_file_gets_one_line_and_the_rest_are_parsed(tmp_path):
    jpeg = cv2.imencode(".jpg", scene())[1].tobytes()
    causes = {
        "gone.jpg": (None, "No such file"),
        "gone.mp4": (None, "No such file"),
        "empty.jpg": (b"", "empty"),
        "empty.mp4": (b"", "empty"),
        "cut.jpg": (jpeg[: len(jpeg) // 2], "truncated"),
        "notes.txt": (b"hello\n" * 200, "not a picture"),
        "notes.mp4": (b"hello\n" * 200, "not a video"),
    }
    for name, (content, _) in causes.items():
        if content is not None:
            (tmp_path / name).write_bytes(content)
    (tmp_path / "good.jpg").write_bytes(jpeg)

    result = hdtd(
        "parse", "--parser", "plates", *(tmp_path / name for name in [*causes, "good.jpg"])
    )

    assert result.returncode == 1
    for line, (name, (_, cause)) in zip(result.stderr.splitlines(), causes.items(), strict=True):
        assert line.startswith(f"hdtd: {tmp_path / name}: ")
        assert cause in line.partition(name)[2]
    (message,) = json_lines(result.stdout)
    assert (message["camera"], message["plates"][0]["text"]) == (
        str(tmp_path / "good.jpg"),
        "KT482XA",
    )


def test_drawings_overwrite_neither_inputs_nor_each_other(tmp_path):
    (tmp_path / "deep").mkdir()
    for name in ("car.jpg", "car.PNG", "deep/car.jpg"):
        cv2.imwrite(tmp_path / name, scene())
    (tmp_path / "._car.jpg").write_text("a Mac's metadata")
    original = (tmp_path / "car.jpg").read_bytes()

    result = hdtd("parse", tmp_path, "--draw", tmp_path)

    assert (result.returncode, len(json_lines(result.stdout))) == (0, 3)
    assert (tmp_path / "car.jpg").read_bytes() == original
    assert len(list(tmp_path.glob("car-*.jpg"))) == 3


def test_eval_counts_right_wrong_missed_and_false(tmp_path):
    image = backdrop()
    box = bounding_box(add_plate(image, "KT-402-XA"))
    cv2.imwrite(tmp_path / "car.png", image)
    truths = [[(box, "KT4O2XA")], [(box, "ZZ999ZZ")], [((0, 0, 60, 20), "AB1")], [(box, None)], []]
    labels = [
        {"image": "car.png", "plates": [{"box": b, "text": t} for b, t in plates]}
        for plates in truths
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))

    figures = json.loads(hdtd("eval", "--parser", "plates", tmp_path, "--json").stdout)

    assert [figures[key] for key in ("files", "plates", "found", "exact", "false")] == [
        5,
        3,
        2,
        1,
        1,
    ]
    assert "33.3%" in hdtd("eval", tmp_path).stdout


def test_eval_scores_clips_by_their_vehicles(tmp_path, clip, traffic):
    label = {"video": str(clip), "plates": [{"text": traffic.texts[0]}, {"text": "ZZ999ZZ"}]}
    (tmp_path / "labels.jsonl").write_text(json.dumps(label))

    figures = json.loads(hdtd("eval", tmp_path, "--json").stdout)

    assert [figures[key] for key in ("plates", "exact", "false")] == [2, 1, 1]


def test_check_reads_the_token_as_run_would(tmp_path, clip):
    (tmp_path / "c.toml").write_text('[http]\ntoken_file = "absent"\n' + camera(clip))

    result = hdtd("check", tmp_path / "c.toml")

    assert (result.returncode, "cannot read the token" in result.stderr) == (2, True)


def test_check_tries_every_source(tmp_path, clip):
    (tmp_path / "c.toml").write_text(camera("/dev/video999", "desk") + camera(clip))

    result = hdtd("check", tmp_path / "c.toml")

    assert result.returncode == 1
    assert "gate: ok, 960x540 at 15 frames/s, keyframes over 5 s apart, plates " in result.stdout
    assert result.stderr.startswith("hdtd: desk: ")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run", "--source"),
        ("run gone.toml", "gone.toml: No such file"),
        ("run --source gone.mp4", "no such file: gone.mp4"),
        ("run c.toml --source 0", "not both"),
        ("parse --parser cats a.jpg", "no parser 'cats'"),
        ("parse --bogus", "--bogus"),
        ("eval nowhere", "labels.jsonl"),
        ("watch 5556", "tcp://"),
        ("run --source ~nobody-here/a.mp4", "no such file"),
        ("fly", "fly"),
    ],
)
def test_bad_usage_gets_one_line_and_status_2(arguments, message):
    result = hdtd(*arguments.split())

    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "command", ["run", "parse", "check", "run c.toml", "run --source=0 --parser"]
)
def test_a_url_in_the_wrong_place_is_not_repeated(command):
    result = hdtd(*command.split(), "rtsp://admin:hun/ter@2@127.0.0.1/s?user=a&pwd=secret")

    assert result.returncode != 0
    assert not any(part in result.stderr for part in ("hun", "ter@", "secret"))

"""Faces in video: tracks, smoothing, and the daemon."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from hdtcore import Stream
from hdtd.traffic import write_clip
from portraits import add_face, error, portrait, wall
from running import camera, daemon, hdtd, json_lines, results
from scenery import add_plate

RATE = 30


def play(faces, frames, *, rate=RATE, noise=0.0, **settings):
    stream, rng, shown = Stream(faces, **settings), np.random.default_rng(0), []
    for index, frame in enumerate(frames):
        if noise:
            frame = cv2.add(
                frame, noise * rng.standard_normal(frame.shape, np.float32), dtype=cv2.CV_8U
            )
        shown.append(stream.process(frame, index / rate).results)
    return shown


def test_smoothing_removes_jitter_and_can_be_turned_off(faces):
    frames = [portrait(size=100)[0]] * 45

    def jitter(**settings):
        points = [face.landmarks for (face,) in play(faces, frames, noise=8, **settings)[15:]]
        return np.abs(np.diff(points, axis=0)).mean()

    assert jitter() < jitter(smoothing=False) / 3


def test_smoothing_does_not_lag_behind_a_moving_face(faces):
    frames = [portrait(centre=(200 + 6 * index, 240))[0] for index in range(20)]

    smooth, raw = (
        np.array([face.landmarks for (face,) in play(faces, frames, smoothing=on)])
        for on in (True, False)
    )

    assert abs((raw - smooth)[5:, :, 0].mean()) < 6 / 4, "within a quarter of a frame"


def test_a_blink_of_100_ms_survives(faces):
    awake, blinking = (portrait(size=100, shut=shut)[0] for shut in (0, 1))

    openness = [
        max(face.eyes_open) for (face,) in play(faces, [awake] * 10 + [blinking] * 3 + [awake] * 3)
    ]

    assert min(openness[:10] + openness[14:]) > 0.7
    assert max(openness[10:13]) < 0.3


@pytest.mark.parametrize("arrival", [1, 5, 10, 14])
@pytest.mark.parametrize("alone", [True, False])
def test_a_new_face_is_picked_up_within_half_a_second_though_it_stands_still(faces, arrival, alone):
    before = wall() if alone else portrait(centre=(150, 240))[0]
    after = before.copy()
    add_face(after, (480, 240), 70)

    shown = play(faces, [before] * arrival + [after] * (RATE // 2))

    assert len(shown[-1]) == len(shown[0]) + 1


@pytest.mark.parametrize("rate", [5, 7.5, 10, 12, 15, 20, 24, 25, 29.97, 30, 50, 60, 120])
def test_pauses_keep_not_even_a_doubtful_face_waiting_for_half_a_second(faces, rate):
    doubtful = replace(faces.parse(portrait()[0])[0], confidence=0.85)
    empty, occupied = np.zeros((2, 48, 64), np.uint8)
    occupied[8:32, 8:32] = 200

    def parse(image, hints):
        return [doubtful] if image.any() and (hints.regions != () or hints.expected) else []

    parser = SimpleNamespace(kind="faces", parse=parse)
    for arrival in range(1, int(1.5 * rate)):
        frames = [empty] * arrival + [occupied] * (1 + int(rate / 2))
        assert play(parser, frames, rate=rate)[-1], arrival


def test_faces_pause_only_while_none_is_tracked(faces):
    stream = Stream(faces)
    stream.process(wall(), 0)
    assert (stream.wants(0.05), stream.wants(0.1)) == (False, True)

    stream.process(portrait()[0], 1)
    assert stream.wants(1.001)
    stream.process(wall(), 1.1)
    assert stream.wants(1.101), "it may come back"
    stream.tick(4)
    assert stream.pause > 0


def test_a_face_that_goes_disappears_at_once_and_keeps_its_track_if_it_is_soon_back(faces):
    here, gone = portrait()[0], wall()

    shown = play(faces, [here] * 5 + [gone] * 25 + [here] * 12 + [gone] * 70 + [here] * 12)

    assert shown[5:30] == [[]] * 25
    assert [shown[index][0].track for index in (4, 41, -1)] == [1, 1, 2]


@pytest.mark.parametrize("sizes", [(100, 130), (110, 110)])
def test_two_faces_keep_their_tracks_as_they_cross(faces, sizes):
    frames = []
    for step in range(0, 361, 8):
        frames.append(wall())
        behind = add_face(frames[-1], (140 + step, 235), sizes[0])
        in_front = add_face(frames[-1], (500 - step, 245), sizes[1])

    shown = play(faces, frames)

    first = [face.track for face in sorted(shown[0], key=lambda face: face.box[0])]
    assert min(map(len, shown)) == 1
    for track, points in zip(first, (behind, in_front), strict=True):
        assert [error(face, points) < 0.04 for face in shown[-1] if face.track == track] == [True]


def test_a_face_is_followed_to_profile_and_back(faces):
    yaws = [*range(0, 80, 5), *range(80, -81, -5)]

    shown = play(faces, [portrait(yaw=yaw)[0] for yaw in yaws])

    assert [[face.track for face in frame] for frame in shown] == [[1]] * len(yaws)


@pytest.mark.usefixtures("parser", "faces")
def test_one_camera_runs_both_parsers_and_agrees_with_parse(tmp_path):
    frames = [portrait(centre=(160 + 9 * index, 200))[0] for index in range(5)]
    for frame in frames:
        add_plate(frame, centre=(480, 380))
    write_clip(tmp_path / "a.mp4", frames, rate=3)
    cameras = camera("a.mp4", "both", parsers=["faces", "plates"])
    cameras += camera("a.mp4", "mirror", parsers=["faces"], mirror=True, smoothing=False)

    with daemon(tmp_path, cameras) as running:
        for _ in range(2):
            running.wait_for("frame", lambda message: message["frame"] == 4)
    offline = json_lines(hdtd("parse", "--parser", "faces", tmp_path / "a.mp4").stdout)

    both, mirror = (
        results(m for m in running.messages if (m["type"], m["camera"]) == ("frame", name))
        for name in ("both", "mirror")
    )
    assert [frame["faces"] for frame in both] == [frame["faces"] for frame in offline]
    assert [(len(frame["faces"]), frame["plates"][0]["text"]) for frame in both] == [
        (1, "KT482XA")
    ] * 5
    nose, mirrored_nose = (frames[-1]["faces"][0]["landmarks"][30][0] for frames in (both, mirror))
    assert mirrored_nose == pytest.approx(639 - nose, abs=4)


def test_a_doubtful_face_is_shown_only_if_it_lasts(faces):
    doubtful, stream = replace(faces.parse(portrait()[0])[0], confidence=0.85), Stream("faces")
    stream.plan(0, (640, 480), [])
    frames = [[doubtful]] * 3 + [[]] + [[doubtful]] * 6

    shown = [len(stream.observe(index / RATE, found).results) for index, found in enumerate(frames)]

    assert shown == [0] * 8 + [1] * 2


@pytest.mark.parametrize("hidden_at", range(3, 13))
def test_a_face_hidden_for_one_frame_is_back_in_the_next(faces, hidden_at):
    here = portrait()[0]

    shown = play(faces, [here] * hidden_at + [wall(), here])

    assert [[face.track for face in frame] for frame in shown[-3:]] == [[1], [], [1]]

"""Choosing a webcam and its mode. FFmpeg's devices are imitated, down to their log lines."""

import errno
import sys
from types import SimpleNamespace

import av
import av.logging
import pytest

from hdtd import decoding, webcams
from hdtd.config import make_config
from hdtd.errors import UsageError
from hdtd.sources import Source, SourceError
from running import hdtd

LOGS = {
    "v4l2": [
        *(
            "Compressed:       mjpeg :          Motion-JPEG :",
            " 1920x1080",
            " 1280x720",
            " 640x480",
            "\n",
        ),
        *("Raw       :     yuyv422 :           YUYV 4:2:2 :", " 1280x720", " 640x480", "\n"),
        *("Raw       : Unsupported :         10-bit Bayer :", " 320x240", "\n"),
    ],
    "avfoundation": [
        "Selected framerate (0.001000) is not supported by the device\n",
        "Supported modes:\n",
        "  1920x1080@[15.000000 30.000030]fps\n",
        "  1280x720@[1.000000 60.000000]fps\n",
        "  1280x720@[1.000000 30.000030]fps\n",
    ],
    "dshow": [
        "  pixel_format=yuyv422  min s=640x480 fps=5 max s=640x480 fps=30\n",
        "  vcodec=mjpeg  min s=1280x720 fps=5 max s=1280x720 fps=60\n",
    ],
}


@pytest.fixture
def plug_in(monkeypatch):
    """Return a function that imitates a driver with one camera, or with one that fails."""

    def install(driver, fault=None):
        def refuse(url, **_):
            for line in LOGS[driver] if fault is None else ():
                av.logging.log(av.logging.INFO, driver, line)
            if driver == "v4l2" and fault is None:
                raise av.ExitError(1414092869, "Immediate exit requested")
            raise av.error.OSError(fault or errno.EIO, "refused", url)

        devices = [
            ("0", "FaceTime HD Camera", "video"),
            ("1", "Capture screen 0", "video"),
            ("0", "Microphone", "audio"),
        ]
        listed = [
            av.DeviceInfo(name, description, False, [kind]) for name, description, kind in devices
        ]
        monkeypatch.setattr(webcams, "DRIVER", driver)
        monkeypatch.setattr(av, "open", refuse)
        monkeypatch.setattr(av, "enumerate_input_devices", lambda _: listed)

    return install


@pytest.mark.parametrize(
    ("driver", "size", "fps", "url", "wanted"),
    [
        ("v4l2", None, None, "/dev/video0", ("640x480", "30.0", "yuyv422")),
        ("v4l2", (1280, 720), 15.0, "/dev/video0", ("1280x720", "15.0", "mjpeg")),
        ("avfoundation", None, None, "0:none", ("1280x720", "30.00003", None)),
        ("avfoundation", None, 60, "0:none", ("1280x720", "60.0", None)),
        ("dshow", (1280, 720), None, "video=0", ("1280x720", "60.0", None)),
    ],
)
def test_the_mode_is_one_that_the_camera_listed(plug_in, driver, size, fps, url, wanted):
    plug_in(driver)

    arguments = webcams.negotiate(Source("webcam", "0", size, fps))

    assert arguments[:2] == (url, driver)
    assert tuple(map(arguments.options.get, ("video_size", "framerate", "input_format"))) == wanted


def test_a_mode_that_it_lacks_is_refused_with_those_that_it_has(plug_in):
    plug_in("v4l2")
    with pytest.raises(SourceError, match=r"no such mode; it offers 1920x1080 \(mjpeg\)"):
        webcams.negotiate(Source("webcam", "0", (320, 240)))


def test_a_screen_is_never_taken_for_a_camera(plug_in):
    plug_in("avfoundation")

    assert [webcam.name for webcam in webcams.list_webcams()] == ["FaceTime HD Camera"]
    with pytest.raises(SourceError, match="no such webcam"):
        webcams.negotiate(Source("webcam", "1"))


@pytest.mark.parametrize(
    ("driver", "fault", "advice"),
    [
        ("v4l2", errno.EBUSY, "another program"),
        ("v4l2", errno.EACCES, "no permission"),
        ("avfoundation", errno.EIO, "Privacy & Security"),
    ],
)
def test_a_refusal_says_what_to_do(plug_in, driver, fault, advice):
    plug_in(driver, fault)
    with pytest.raises(SourceError, match=advice):
        next(decoding.read_frames(Source("webcam", "0")))


def test_a_driver_that_says_try_again_is_asked_again():
    answers = iter([["first"], [], ["second", "third"], None])

    def demux(_stream):
        if (packets := next(answers)) is not None:
            yield from packets
            raise av.error.BlockingIOError(errno.EAGAIN, "try again")

    assert list(decoding._packets(SimpleNamespace(demux=demux), None)) == [
        "first",
        "second",
        "third",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="it uses FFmpeg's real V4L2 driver")
def test_the_real_driver_refuses_an_absent_device_and_one_that_is_no_webcam(tmp_path):
    (tmp_path / "hdtd.toml").write_text("[cameras.desk]\nsource = 9999\n")

    result = hdtd("check", tmp_path / "hdtd.toml")

    assert (result.returncode, "desk: no such webcam" in result.stderr) == (1, True)
    with pytest.raises(SourceError, match="not a webcam"):
        webcams.list_modes("/dev/null")


def test_devices_are_listed_with_their_modes(plug_in, capsys):
    from hdtd.commands.devices import print_devices

    plug_in("avfoundation")
    print_devices()

    assert capsys.readouterr().out.splitlines()[:2] == [
        "0: FaceTime HD Camera",
        "  1920x1080 at 30 frames/s",
    ]


@pytest.mark.parametrize("size", ["640x480", "640 X 480", [640, 480]])
def test_a_size_is_taken_as_people_write_it(size):
    camera = make_config({"cameras": {"a": {"source": 0, "size": size, "fps": 15}}}).cameras["a"]

    assert (camera.feed.size, camera.feed.fps) == ((640, 480), 15)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"source": 0, "size": "vga"}, "640x480"),
        ({"source": __file__, "fps": 5}, "are for webcams"),
        ({"source": 0, "mirror": True}, "reverse the plates"),
    ],
)
def test_settings_that_do_not_fit_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        make_config({"cameras": {"a": settings}})

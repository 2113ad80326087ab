"""Fuzzing what the hub takes from a socket. The profile in conftest seeds it."""

import contextlib
import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hdtcore import Hints, Object, Region, Stream
from hdtcore.images import MAX_PIXELS
from hdtcore.results import Part
from hdtcore.tracking.zones import Layout, Line, Zone
from hdtd import wire
from hdtd.messages import Reporter
from hdtd.models import Model
from hdtd.remote import patches, protocol, vetting
from portraits import portrait
from scenery import read

STAMP = wire.Stamp(1, 0.1, 1e9, 640, 360)
JOB = wire.Job(64, 48, {"a": Hints(((0, 0, 9, 9),))})
PARSED = wire.Parsed({"a": [read("AB123CD")]}, {"a": 0.1})
MESSAGES = [JOB, PARSED, wire.Captured(STAMP, 0.0, ((1, 2, 3, 4),)), wire.Pulse(), wire.Ready()]
LAYOUT = Layout([Zone("z", ((0, 0), (1, 0), (1, 1)))], [Line("l", (0, 0.5), (1, 0.5))])

NUMBERS = st.sampled_from([0, 1, -1, 0.5, 1e-300, 999_999, -999_999, 1e308, math.nan, math.inf])
JUNK = st.one_of(NUMBERS, st.sampled_from([None, True, "", "A", "0O" * 6, "é", b"", [], {}, [[]]]))


@st.composite
def damaged(draw, value):
    """Replace, shorten or repeat one part of some nested lists and maps, however deep."""
    if isinstance(value, dict) and value and draw(st.integers(0, 30)):
        key = draw(st.sampled_from(sorted(value)))
        return value | {key: draw(damaged(value[key]))}
    if isinstance(value, list) and value:
        at = draw(st.integers(0, len(value) - 1))
        if draw(st.integers(0, 5)):
            return [*value[:at], draw(damaged(value[at])), *value[at + 1 :]]
        return draw(st.sampled_from([value[:at], value * 2, [value[at]] * len(value)]))
    return draw(NUMBERS if isinstance(value, float) else JUNK)


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message.tag)
@given(data=st.data())
def test_damaged_bytes_and_fields_raise_only_the_one_error(message, data):
    packed = wire.encode(message)
    at = data.draw(st.integers(0, len(packed) - 1))
    spliced = packed[:at] + data.draw(st.binary(max_size=6)) + packed[at + 1 :]

    for bad in (spliced, msgpack.packb(data.draw(damaged(msgpack.unpackb(packed))))):
        with contextlib.suppress(wire.WireError):
            assert isinstance(wire.decode(bad), wire.Message)
    with pytest.raises(wire.WireError):
        wire.decode(packed[:at])
    assert wire.decode(packed) == message


@pytest.mark.parametrize(
    "bomb",
    [b"\x91" * 100_000, b"\xdd\xff\xff\xff\xff", b"\xdf\xff\xff\xff\xff", b"\x81\x90\x00"],
    ids=["deep", "long list", "long map", "list as key"],
)
def test_bombs_are_refused(bomb):
    with pytest.raises(wire.WireError):
        wire.decode(bomb)


@pytest.fixture(scope="module")
def samples(faces):
    part = Part("0.1", None, 1.0, 2.0, 0.0, 1.0, True)
    return {
        "plates": read("AB10OCD"),
        "faces": faces.parse(portrait()[0])[0],
        "objects": Object("horse", 0.9, (9, 9, 50, 50), ((9.0, 9.0),), (part,), False),
        "regions": Region("road", 0.5),
    }


@pytest.mark.parametrize("kind", ["plates", "faces", "objects", "regions"])
@settings(max_examples=100)
@given(data=st.data())
def test_whatever_passes_for_a_workers_results_can_be_tracked_and_published(samples, kind, data):
    models, stream = {"name": Model(kind, "digest")}, Stream(kind, layout=LAYOUT)
    reporter = Reporter("gate", lambda _, message: msgpack.packb(message), replay=False)
    good = msgpack.unpackb(wire.encode(wire.Parsed({"digest": [samples[kind]]}, {"digest": 0})))
    bad = good | {"results": {"digest": data.draw(damaged(good["results"]["digest"]))}}
    taken = 0

    for index, fields in enumerate([bad, good, good, bad, bad, good]):
        try:
            parsed = vetting.by_name(wire.decode(msgpack.packb(fields)), models)
        except wire.WireError:
            continue
        hints = stream.plan(index / 10, (640, 360), [])
        assert all(math.isfinite(x + y) for place in hints.expected for x, y in place)
        reporter.frame(STAMP, {kind: stream.observe(index / 10, parsed.results["name"])})
        taken += 1
    stream.end()

    assert taken >= 3


def test_the_limit_on_frames_is_above_the_largest_picture_and_holds():
    huge = protocol.Parcel(1, wire.Job(20_000, 20_000, {}), False, ())

    assert wire.MOST_FRAME_BYTES >= 3 * MAX_PIXELS > 3 * 8192 * 4320
    with pytest.raises(wire.WireError, match="over the limit"):
        patches.paste(huge)

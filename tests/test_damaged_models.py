"""Whatever is done to a model's file, it gives ModelError or a parser that works."""

import contextlib
import io
import json
import zipfile

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hdtcore
from beasts import example
from hdtcore import ModelError
from hdtcore.models.archive import read_archive
from hdtcore.regions.training import discover_regions
from portraits import portrait
from scenery import scene

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of absurd weights

JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.sampled_from(["faces", "\ud800", 1]),
    lambda inner: st.lists(inner, max_size=3),
)
CHANGES = [
    *(lambda a, factor=factor: a * factor for factor in (0, -1.0, 1e-30, 1e6, 1e30, np.nan)),
    *(lambda a, value=value: np.full(a.shape, value) for value in (1, 1e4, 1e11, -1e11, "text")),
    lambda a: np.random.default_rng(0).normal(0, 30, a.shape),
    lambda a: a[:0],
    lambda a: a[:1],
    lambda a: a[..., :-1],
    lambda a: a[..., :0],
    lambda a: a[::-1],
    lambda a: a.T,
    lambda a: np.concatenate([a, a], -1),
    lambda a: a.astype(complex),
    np.asfortranarray,
]


@pytest.fixture(scope="module", params=["plates", "faces", "objects", "regions"])
def sound(request, tmp_path_factory):
    """A model's members, a picture that it finds something in, and a path to write to."""
    kind, folder = request.param, tmp_path_factory.mktemp("damaged")
    name, picture = kind, example().image
    if kind == "objects":
        name = request.getfixturevalue("beast_model")
    elif kind == "regions":
        cv2.imwrite(folder / "field.png", picture)
        name = folder / "regions.hdt"
        discover_regions([folder / "field.png"], 2, seed=0, progress=lambda *_: None).save(name)
    else:
        picture = scene() if kind == "plates" else portrait()[0]
    members = read_archive(name).members
    assert hdtcore.load(name).parse(picture)
    return (
        {key: own for key, own in members.items() if "_state" not in key},
        picture,
        folder / "m.hdt",
    )


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as file:
        for name, content in members.items():
            file.writestr(name, content)
    return stream.getvalue()


def spliced(data, content):
    """Overwrite, cut out or insert some bytes, often near an end, where the structure is."""
    offset = data.draw(st.integers(0, 300) | st.integers(0, len(content)))
    start = max(0, len(content) - offset) if data.draw(st.booleans()) else offset
    new = data.draw(st.binary(max_size=8) | st.sampled_from([b"\xff" * 40, b"\x7e" * 40]))
    removed = data.draw(st.sampled_from([len(new), len(new), 0, 7, len(content)]))
    return content[:start] + new + content[start + removed :]


def check(path, content, picture):
    path.write_bytes(content)
    try:
        parser = hdtcore.load(path)
    except ModelError as error:
        refusal = str(error)
    else:
        with contextlib.suppress(ModelError):
            found = repr(parser.parse(picture))
            assert "nan" not in found
        return
    assert refusal.startswith(f"{path}: ")


@settings(max_examples=25)
@given(data=st.data())
def test_damaged_bytes(sound, data):
    members, picture, path = sound
    check(path, spliced(data, zipped(members)), picture)


@settings(max_examples=40)
@given(data=st.data())
def test_a_sound_zip_with_a_wrong_member(sound, data):
    members, picture, path = sound
    name = data.draw(st.sampled_from(sorted(members)))
    how = data.draw(st.sampled_from(["content", "content", "content", "bytes", "gone"]))
    changed = {key: own for key, own in members.items() if key != name}
    if how == "bytes":
        changed[name] = spliced(data, members[name])
    elif how == "content":
        changed[name] = wrong_content(data, name, members)
    check(path, zipped(changed), picture)


def wrong_content(data, name, members):
    if name.endswith(".json"):
        key = data.draw(st.sampled_from(["format", "kind", "labels"]))
        return json.dumps(json.loads(members[name]) | {key: data.draw(JSON)})
    if name.endswith(".onnx"):
        return members[data.draw(st.sampled_from([key for key in members if ".onnx" in key]))]
    change = data.draw(st.sampled_from(CHANGES))
    np.save(stream := io.BytesIO(), change(np.load(io.BytesIO(members[name]))))
    return stream.getvalue()

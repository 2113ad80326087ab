"""The pattern language, the shipped countries, and the prior on made-up potentials."""

import math
import re
import subprocess
import sys
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from hdtcore import Hints, ParameterError
from hdtcore.plates.alphabet import ALPHABET
from hdtcore.plates.countries import COUNTRIES
from hdtcore.plates.formats import Format, format_of, formats_for
from hdtcore.plates.looks import OUTPUTS, Look
from hdtcore.plates.reader import PRIOR, combine

EXAMPLES = {
    "ar": "AD469EM JWC835", "at": "W12345A KU123AB", "be": "1ABC234 ABC123",
    "br": "ABC1234 ABC1D23", "ca": "ABCD123 A12BCD", "ch": "ZH123456 GE1234",
    "cz": "1AB2345 4A23000 EL123AB", "de": "BAB1 MXY1234 HROAB12E", "dk": "AB12345",
    "es": "1234BCD M1234AB", "fi": "ABC123 AB12", "fr": "AB123CD 1234AB75",
    "gb": "AB51CDE A123BCD ABC123D AIZ1234", "hr": "ZG1234AB ST123A", "hu": "ABC123 AABC123",
    "ie": "191D12345 08KE123", "in": "MH12AB1234 DL3CAB1234 22BH1234AB", "it": "AB123CD",
    "lt": "ABC123", "mx": "ABC123D ABC1234", "nl": "12BCD3 X123BC", "no": "EL12345",
    "pl": "WA12345 KR123AC WPR1A23", "pt": "AA01BB 12AB34", "ro": "B123ABC CJ12XYZ",
    "rs": "BG1234AB", "ru": "A123BC77 X001XX199", "se": "ABC123 ABC12D", "si": "LJAB123",
    "sk": "BA123AB", "ua": "AA1234BC", "us": "7HPK253 JRT6429",
}  # fmt: skip


@pytest.mark.parametrize(
    ("pattern", "fitting", "others"),
    [
        ("@@-### ?", "AB123C AB1234", "A1234C AB123 AB123CD ab123c"),
        ("bus #{1,3}", "BUS1 BUS123", "BUS BUS1234 8US1"),
        ("[a-c x 7-9]{2} E{0,1}", "AX B8E", "AD A6 AXEE"),
    ],
)
def test_a_pattern_fits_what_it_says(pattern, fitting, others):
    (own,) = formats_for(patterns=[pattern])

    assert own.name == pattern
    assert all(map(own.fits, fitting.split()))
    assert not any(map(own.fits, [*others.split(), ""]))


@pytest.mark.parametrize("country", COUNTRIES)
def test_each_country_fits_its_plates_and_is_in_the_manual(country):
    formats = formats_for([country.upper()])
    manual = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    (row,) = re.findall(rf"^\| `{country}`.*", manual, re.MULTILINE)
    texts = [*EXAMPLES[country].split(), *re.findall("`([A-Z0-9]+)`", re.sub("[ -]", "", row))]

    assert {format_of(text, formats) for text in texts} == {country}
    assert format_of("CTHULHU", formats) is None


def test_formats_keep_their_order_come_once_and_cross_a_wire():
    hints = Hints(formats=formats_for(["UK", " gb", "sk"], ["@#", "@#"]))
    wire = TypeAdapter(Hints)

    assert [each.name for each in hints.formats] == ["gb"] * len(COUNTRIES["gb"]) + ["sk", "@#"]
    assert wire.validate_python(wire.dump_python(hints, mode="json")) == hints


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"countries": ["xx"]}, "unknown country 'xx'.*cz, de"),
        ({"countries": "cz"}, "a list of countries"),
        ({"countries": [1]}, "strings"),
        ({"patterns": repeat("@")}, "at most 64"),
        ({"patterns": ["@" * 10**6]}, "at most 200"),
        ({"patterns": ["#{999999999999}"]}, "12 characters"),
        ({"patterns": [" - "]}, "at least one"),
        ({"patterns": ["@{0,3}"]}, "at least one"),
        ({"patterns": [r"\d+"]}, r"# \(digit\)"),
        ({"patterns": ["Ö##"]}, "Latin"),
        ({"patterns": ["[AB"]}, "unpaired"),
        ({"patterns": ["{2}@"]}, "out of place"),
        ({"patterns": ["[]"]}, "empty"),
        ({"patterns": ["[Z-A]"]}, "rising"),
        ({"patterns": ["[0-Z]"]}, "rising"),
        ({"patterns": ["#{3,1}"]}, "count"),
        ({"patterns": ["#{1-3}"]}, "count"),
    ],
)
def test_a_fault_is_named(arguments, message):
    with pytest.raises(ParameterError, match=message):
        formats_for(**arguments)


@given(st.text("@#?A1[]{},- ^", max_size=8))
def test_any_pattern_is_refused_or_asks_for_something(pattern):
    try:
        own = Format("own", pattern)
    except ParameterError:
        return
    assert not own.fits("")


def test_formats_load_no_kernels():
    code = "import sys, hdtcore.plates.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert {"numba", "onnxruntime"}.isdisjoint(loaded)


def look(*places):
    """Each place is a character, or the nats by which some characters fall short."""
    outputs = np.full((2 * len(places), OUTPUTS), -40.0)
    for index, place in enumerate(places):
        for character, lack in (place if isinstance(place, dict) else {place: 0}).items():
            first = 1 + 3 * ALPHABET.index(character)
            outputs[2 * index, first], outputs[2 * index + 1, first + 2] = -lack, 0
    return Look(outputs, [])


@pytest.mark.parametrize(("lack", "winner"), [(PRIOR - 0.5, "A0"), (PRIOR + 0.5, "AO")])
def test_the_prior_is_bounded(lack, winner):
    read = combine([look("A", {"O": 0, "0": lack})], formats_for(patterns=["@#"]))
    chances = {each.text: each.confidence for each in read.candidates}

    assert read.candidates[0].text == "".join(each.text for each in read.characters) == winner
    assert math.log(chances["A0"] / chances["AO"]) == pytest.approx(PRIOR - lack)
    assert sum(chances.values()) == pytest.approx(1)


def test_the_search_reaches_a_text_far_down_the_free_ranking():
    looks = [look("A", *[{"I": 0, "1": 0.3}, {"O": 0, "0": 0.3}] * 3)]
    free, aided = (
        [each.text for each in combine(looks, formats).candidates]
        for formats in ((), formats_for(patterns=["@#{6}"]))
    )

    assert aided[0] == "A101010"
    assert aided[0] not in free
    assert free[0] in aided


def test_the_unaided_read_stays_among_many_fitting_texts():
    place = {"A": 0} | dict.fromkeys("123456", 1)
    read = combine([look(place)], formats_for(patterns=list("123456")))

    assert [each.text.isdigit() for each in read.candidates] == [True] * 4 + [False]

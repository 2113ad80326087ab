"""Lists of known plates, as spreadsheets save them."""

from datetime import datetime

import pytest

from hdtcore import DataError
from hdtcore.lists import read_list


def load(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_list(tmp_path / "list.csv")


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        "plate,name\nAB123CD,Café van\n",
        "\ufeffStaff cars 2027\r\n\r\nName;Licence Plate;Note\r\nCafé van;ab-123 cd;x\r\n;;\r\n",
        'PLATE\tOwner\n"AB 123 CD"\t"Café van"',
        "sep=,\n Registration , name ,,\n AB\u2013123\u00a0CD , Café van ,,\n",
    ],
)
def test_any_way_of_saving_gives_the_same_list(tmp_path, text):
    plates = load(tmp_path, text)

    assert (list(plates.entries), plates.problems) == (["AB123CD"], ())
    assert plates.find(["AB123CD"], 0).name == "Café van"


def test_a_match_is_exact_but_for_the_spellings_given(tmp_path):
    plates = load(tmp_path, "plate\nAB0123\n")

    assert [bool(plates.find([text], 0)) for text in ("ABO123", "AB0128", "AB012", "AB01234")] == [
        False
    ] * 4
    assert plates.find(["ABO123", "AB0123"], 0).text == "AB0123"


@pytest.mark.parametrize(
    "until", ["2027-01-31", "31.1.2027", "31/01/2027", "1/31/2027", "2027/01/31"]
)
def test_a_pass_holds_from_its_first_day_to_the_end_of_its_last(tmp_path, until):
    plates = load(tmp_path, f"plate,valid_from,Valid Until\nAB1,2027-01-20 08:00,{until}\n")

    times = ("2027-01-20 07:59", "2027-01-20 08:00", "2027-01-31 23:59", "2027-02-01 00:00")
    assert [bool(plates.find(["AB1"], at(time))) for time in times] == [False, True, True, False]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("MÜ-AB 123,", "lose characters"),
        ("1.23E+05,", "lose characters"),
        ("AB*,", "lose characters"),
        (",2027-01-01", "no plate"),
        ("AB1,03/04/2027", "day or the month first"),
        ("AB1,soon", "not understood"),
    ],
)
def test_a_row_that_cannot_be_trusted_is_reported_and_opens_nothing(tmp_path, row, problem):
    plates = load(tmp_path, f"plate,until\nGOOD1,\n{row}\n")

    assert list(plates.entries) == ["GOOD1"]
    assert [problem in own and own.startswith("line 3 ") for own in plates.problems] == [True]


def test_entries_that_collide_are_reported_without_their_plates(tmp_path):
    plates = load(tmp_path, "plate\nB-AB 123\nBA-B 123\nXO1\nX01\nXO1\n")

    assert [problem.split(" are ")[0] for problem in plates.problems] == [
        "lines 2 and 3",
        "lines 4 and 5",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "headings with plate"),
        ("AB123CD\nXY987ZW\n", "headings with plate"),
        ("plate,plate\nA,B\n", "two columns"),
        ("plate,valid till\nA,2020-01-01\n", "'valid until'"),
        ("plate,pass ends\nA,2020-01-01\n", "'valid until'"),
        ('plate,name,until\nA,x,\nB,"Bob,2020-01-01\nC,y,\n', "after line 2 is never closed"),
        ("plate\nCafé".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_broken_file_is_refused_whole(tmp_path, text, message):
    with pytest.raises(DataError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("separator", ",;")
def test_a_title_that_could_be_a_heading_does_not_hide_the_dates(tmp_path, separator):
    text = "Plates,\n\nplate,valid until\nAB1,2020-01-01\n"

    plates = load(tmp_path, text.replace(",", separator))

    assert (list(plates.entries), plates.find(["AB1"], at("2021-01-01"))) == (["AB1"], None)


@pytest.mark.parametrize("date", ["2020-01-31", "31.1.2020", "1/31/20 18:00"])
def test_dates_under_an_unknown_heading_do_not_make_a_pass_last_for_ever(tmp_path, date):
    with pytest.raises(DataError, match="'platnost do' holds dates"):
        load(tmp_path, f"plate,Platnost do\nAB123CD,{date}\n")

    assert load(tmp_path, f"plate,Added,valid until\nAB123CD,{date},\n").find(["AB123CD"], 0)

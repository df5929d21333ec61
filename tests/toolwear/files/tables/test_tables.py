import csv
import io
from contextlib import suppress
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear.core.errors import ToolwearError
from toolwear.files.tables import read_table, reading, write_table

BERLIN = ZoneInfo("Europe/Berlin")
CLEAN = "tool,wear_um\nFräser 1,1234.5\nT2,80\n"


def column(*cells, separator=";"):
    text = f"tool{separator}x\n" + "".join(f'T{separator}"{cell}"\n' for cell in cells)
    return read_table(text.encode(), ["tool"]).rows


@pytest.mark.parametrize(
    "data",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(
            text.encode()
            for text in (
                CLEAN.replace("\n", "\r\n"),
                CLEAN.replace("\n", "\r"),
                CLEAN.replace(",", "\t"),
                CLEAN.replace(",", " , "),
                CLEAN.replace("ä", "a\u0308").replace(" ", "\u00a0"),
                "sep=;\ntool;wear_um\nFräser 1;1.234,5\nT2;80\n",
                'Tool,\nMay, 2027\n\n TOOL ,Wear (µm),\nFräser 1,"1,234.5",\n,,\n\nT2,80,\nTotal,1314.5',
                "WearUm|tool\n1 234,5|Fräser 1\nWearUm|tool\n8e1|T2",
            )
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(data):
    rows = [(row.text("tool"), row.number("wear_um")) for row in read_table(data, ["tool"])]
    assert rows == [("Fräser 1", 1234.5), ("T2", 80)]


def test_utf_8_that_looks_like_noise_is_not_taken_for_windows_1252():
    name = "醇汞畸宫" * 3
    assert read_table(f"tool\n{name}\n".encode(), ["tool"]).rows[0].text("tool") == name


def test_windows_1252_is_found_from_one_letter_far_down():
    data = ("tool\n" + "T1\n" * 5000 + "Fräser\n").encode("cp1252")
    assert read_table(data, ["tool"]).rows[-1].text("tool") == "Fräser"


@pytest.mark.parametrize(
    ("cells", "separator", "value"),
    [
        (["1.750"], ",", 1.75),
        (["1.750", "0,5"], ";", 1750),
        (["1.750", "0.5"], ";", 1.75),
        (["1,750", "0.5"], ",", 1750),
        (["1,750", "12,5"], ",", 1.75),
        (["\N{MINUS SIGN}0,125"], ";", -0.125),
        (["n/a"], ";", None),
    ],
)
def test_the_other_numbers_settle_the_decimal_mark(cells, separator, value):
    assert column(*cells, separator=separator)[0].number("x") == value


@pytest.mark.parametrize(("cell", "separator"), [("1.750", ";"), ("1,750", ";"), ("1,750", ",")])
def test_an_ambiguous_number_is_refused_by_line_and_value(cell, separator):
    with pytest.raises(ToolwearError, match=f"line 3: x '{cell}' could mean"):
        column("7", cell, separator=separator)[1].number("x")


@pytest.mark.parametrize("cell", ["12 mm", "#DIV/0!", "inf", "1e999", "1_000", "1,2,3"])
def test_what_is_no_finite_number_is_refused(cell):
    with pytest.raises(ToolwearError, match="line 2: x"):
        column(cell)[0].number("x")


@pytest.mark.parametrize(
    "cells",
    [
        ["2027-02-03 14:30"],
        ["2027-02-03T13:30:00Z"],
        ["2027/02/03 14:30 UTC+1"],
        ["03.02.2027 14:30"],
        ["3 Feb 2027 2:30 pm"],
        ["03/02/2027 14:30", "14/02/2027"],
        ["2/3/27 14:30", "2/14/27"],
        ["46421,6041666667"],
    ],
)
def test_dates_are_read_in_any_spelling(cells):
    assert column(*cells)[0].time("x", BERLIN) == datetime(2027, 2, 3, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("03/02/2027", "day or its month first"),
        ("2027-10-31 02:30", "daylight-saving change"),
        ("14:30", "lacks its day"),
        ("2027-02-03 14:30 CST", "zone as an abbreviation"),
        ("2027-02-30", "not a date"),
    ],
)
def test_an_ambiguous_date_is_refused(cell, cause):
    with pytest.raises(ToolwearError, match=f"line 2: x .*{cause}"):
        column(cell)[0].time("x", BERLIN)


def test_choices_flags_and_counts():
    worn, yes, half = column(" WORN", "Yes", "2,5")
    assert (worn.choice("x", ["fresh", "worn"]), yes.boolean("x"), yes.integer("absent")) == (
        "worn",
        True,
        None,
    )
    with pytest.raises(ToolwearError, match="not one of fresh"):
        yes.choice("x", ["fresh"])
    with pytest.raises(ToolwearError, match="not a whole number"):
        half.integer("x")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"name,wear\nT1,3\n", "no column tool"),
        (b"tool,Wear,wear\nT1,3,4\n", "2 columns named"),
        (b"tool,wear\nT1,3,5\n", "line 2: there are more cells"),
        (b'tool,wear\n"T1,3\nT2,4\n', "line 2: a quote is not closed"),
        (b'tool,wear\nT1,"3\nT2,4', "line 2: a quote is not closed"),
        (b"PK\x03\x04", "workbook"),
        (b"tool" + b",x" * 9000, "over 8,192 columns"),
    ],
)
def test_a_broken_table_is_refused_with_the_cause(data, cause):
    with pytest.raises(ToolwearError, match=cause):
        read_table(data, ["tool"])


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_CELLS", "MAX_TABLE_BYTES"])
def test_a_table_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 10)
    with pytest.raises(ToolwearError, match="Split it"):
        read_table(b"tool\n" + b"T\n" * 11, ["tool"])


@given(st.text("=+-@'\";,\t\n a1.ä#`醇", max_size=12), st.floats(allow_nan=False, allow_infinity=False))
def test_what_is_written_is_no_formula_and_reads_back(text, number):
    when = datetime(2027, 10, 31, 0, 30, 0, 5, tzinfo=UTC)
    row = {"tool": text, "number": number, "short": 1.234, "when": when, "flag": False}
    data = write_table([*row, "blank"], [row])
    for separator in ",;":
        lines = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""), delimiter=separator)
        assert not [cell for cells in lines for cell in cells if cell.startswith(("=", "@", "+"))]
    (read,) = read_table(data, ["tool"])
    assert (read.text("tool"), read.number("number"), read.number("short")) == (text.strip(), number, 1.234)
    assert (read.time("when", BERLIN), read.boolean("flag"), read.text("blank")) == (when, False, "")


@pytest.mark.parametrize("name", ["Total", "tool"])
def test_a_row_is_not_dropped_for_its_name(name):
    data = write_table(["tool", "type"], [{"tool": "T1", "type": "mill"}, {"tool": name, "type": "drill"}])
    assert [row.text("tool") for row in read_table(data, ["tool"])] == ["T1", name]


@given(st.text('0123456789,;.:/-+ "\nTZe\0', max_size=60))
def test_any_text_gives_values_or_a_clear_error(text):
    with suppress(ToolwearError):
        for row in read_table(f"tool,x\n{text}".encode(), ["tool"]):
            with suppress(ToolwearError):
                assert isinstance(row.number("tool"), float | None)
            time = row.time("tool", BERLIN)
            assert time is None or time.tzinfo is UTC


@pytest.mark.parametrize("separator", ";\t|,")
def test_one_column_may_end_in_a_separator(separator):
    table = read_table(f"tool{separator}\nT1{separator}\n".encode(), ["tool"])
    assert [row.text("tool") for row in table] == ["T1"]

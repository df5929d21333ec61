from contextlib import nullcontext

import numpy as np
import pyarrow.csv
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolwear.core.errors import ToolwearError
from toolwear.files.recordings import describe_recording, limits, read_channels
from toolwear.signals.channels import ChannelSpec

SPECS = [ChannelSpec("fx", "force"), ChannelSpec("fy", "force")]
BY_POSITION = [ChannelSpec("a", "force", column=1), ChannelSpec("b", "force", column=2)]
ROWS = "0.000,1.5,-2.25\n0.001,2.5,-0.125\n0.002,3.5,4.0\n"
CLEAN = "Time [s],Fx,Fy\n" + ROWS
GERMAN = ROWS.replace(",", ";").replace(".", ",")
DYNOWARE = (
    "DynoWare,Version 3.2\nDate:,Monday, March 1, 2027\nSampling rate [Hz]:,1000\nMeasuring time [s]:,0,1\n"
    "Cycle No:,1\nTime,Fx,Fy\ns,N,N\n"
)
LVM_SEGMENT = (
    "Channels\t2\nSamples\t2\t2\nY_Unit_Label\tN\tN\nDelta_X\t0,001000\t0,001000\n***End_of_Header***\n"
    "X_Value\tFx\tFy\tComment\n"
)
LVM = "LabVIEW Measurement\t\nSeparator\tTab\n***End_of_Header***\n\t\n" + LVM_SEGMENT


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "cut.csv").write_bytes(text.encode(encoding))
        return tmp_path / "cut.csv"

    return save


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN.strip(),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace(",", "\t"),
        "t   Fx  Fy\n" + ROWS.replace(",", "   "),
        "Prüfung 7\n2027-03-01\n\nZeit;FX [N];FY [N]\n" + GERMAN,
        "sep=;\nTime;Fx;Fy\ns;µN;N\n" + GERMAN + ";;\n\nEnd of data\n",
        CLEAN.replace("0.001", ",,\n\n0.001") + "Total,7.5,1.625\n",
        "time_ms,Fx,Fy\n0,1.5,-2.25\n1,2.5,-0.125\n2,3.5,4\n",
        "Timestamp,Fx,Fy\n" + ROWS.replace("0.00", "2027-03-01 10:00:00.00"),
        "# Sample rate: 1 kHz\nFx,Fy\n1.5,-2.25\n2.5,-0.125\n3.5,4\n",
        'Time,Fx,Fy\n"0,000","1,5","-2,25"\n"0,001","2,5","-0,125"\n"0,002","3,5",4\n',
        DYNOWARE + ROWS,
        DYNOWARE + ROWS.replace(".", ","),
        DYNOWARE + ROWS.replace("0.002", "Cycle No:,2\nTime,Fx,Fy\ns,N,N\n0.000").replace(".", ","),
        LVM + "\t1,5\t-2,25\tstart\n\t2,5\t-0,125\n\t\n" + LVM_SEGMENT + "\t3,5\t4\n",
    ],
)
def test_samples_and_rate_are_the_same_however_the_text_was_saved(saved, text, encoding):
    fx, fy = read_channels(saved(text, encoding), SPECS)
    assert (fx.samples.tolist(), fy.samples.tolist()) == ([1.5, 2.5, 3.5], [-2.25, -0.125, 4])
    assert fx.rate_hz == 1000


@pytest.mark.parametrize("header", ["", "0,1\n", "Fs,F1\n"])
def test_positions_need_no_header(saved, header):
    a, b = read_channels(saved(header + "1.5,2\n3.5,4\n"), BY_POSITION, 50)
    assert (a.samples.tolist(), b.samples.tolist(), a.rate_hz) == ([1.5, 3.5], [2, 4], 50)


def test_a_missing_value_keeps_its_place(saved):
    (fy,) = read_channels(saved(CLEAN.replace("-0.125", "")), SPECS[1:])
    np.testing.assert_array_equal(fy.samples, [-2.25, np.nan, 4])


@pytest.mark.parametrize("rows", ["1,20\n2,\n3,21\n4,\n", "1,20\n2,21\n3\n4\n"])
def test_a_slower_channel_skips_its_blanks(saved, rows):
    specs = [SPECS[0], ChannelSpec("heat", "temperature", rate_hz=50)]
    fx, heat = read_channels(saved("fx,heat\n" + rows), specs, 100)
    assert heat.samples.tolist() == [20, 21]
    assert heat.duration_s == fx.duration_s


def test_a_stated_rate_beats_the_default_and_a_bare_time_column_does_not(saved):
    assert read_channels(saved(CLEAN), SPECS, 250)[0].rate_hz == 1000
    assert read_channels(saved("time,Fx,Fy\n" + ROWS), SPECS, 250)[0].rate_hz == 250


def test_a_rounded_time_step_gives_the_converters_rate(saved):
    columns = describe_recording(saved(LVM.replace("0,001000", "0,000977") + "\t1\t2\n"))
    assert [(column.name, column.rate_hz, column.unit) for column in columns] == [
        ("Fx", 1024, "N"),
        ("Fy", 1024, "N"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Fx,Fy\n1,2\n3,4\n", "states no sample rate. Set `rate_hz`"),
        (CLEAN.replace("0.002", "0.009"), "not evenly spaced"),
        (CLEAN.replace("Fy", "Fz"), "no columns named 'fy'.*'Fz'"),
        (CLEAN.replace("Fy", "FX"), "2 columns named 'fx'"),
        (CLEAN.replace("3.5", "#REF!"), "Line 4 has '#REF!'"),
        (CLEAN.replace("0.000", "#REF!"), "Line 2 has '#REF!'"),
        (CLEAN.replace("0.002", "overrun\n0.002"), "Line 4 holds text"),
        ("Fx,Fy\n1,5,2\n3,4,5,6\n", "both separator and decimal mark"),
        ("0,05\n1,25\n", "both separator and decimal mark"),
        (DYNOWARE, "header alone"),
        (LVM, "no samples"),
        ("1," * 5000 + "1\n", "over 4,096 columns"),
        ("1" * 300_000, "line of over"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_is_refused_with_the_cause(saved, text, cause):
    with pytest.raises(ToolwearError, match=f"cut.csv: .*{cause}"):
        read_channels(saved(text), SPECS)


@pytest.mark.parametrize("name", ["cut.csv", "cut.parquet"])
@pytest.mark.parametrize("pause_s", [0, 30])
def test_a_late_pause_is_closed_up_only_where_the_rate_is_set(tmp_path, monkeypatch, name, pause_s):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 200_000)
    rows = np.arange(70_000)
    table = pyarrow.table({"time_s": 1.8e9 + rows / 1000 + pause_s * (rows > 68_000), "fx": rows, "fy": rows})
    (pyarrow.csv.write_csv if name == "cut.csv" else pyarrow.parquet.write_table)(table, tmp_path / name)
    with pytest.raises(ToolwearError, match="not evenly spaced") if pause_s else nullcontext():
        assert read_channels(tmp_path / name, SPECS)[0].rate_hz == 1000
    assert len(read_channels(tmp_path / name, SPECS, 1000)[0].samples) == len(rows)


def test_coarse_times_in_a_short_last_block_are_no_pause(saved, monkeypatch):
    text = "Time [s],fx,fy\n" + "".join(f"{row // 20 / 50:.2f},1,2\n" for row in range(4001))
    monkeypatch.setattr(limits, "BLOCK_BYTES", len(text) - 5)
    assert len(read_channels(saved(text), SPECS)[0].samples) == 4001


def test_a_bad_line_far_down_is_named(saved, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 50_000)
    with pytest.raises(ToolwearError, match="Line 20002 has more cells"):
        read_channels(saved("fx,fy\n" + "1.5,2\n" * 20_000 + "1,5,2\n" + "1.5,2\n" * 9), SPECS, 1)


@given(
    st.lists(
        st.tuples(*[st.floats(-1e6, 1e6, width=32, allow_subnormal=False)] * 2), min_size=1, max_size=60
    ),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), (",", ",")]),
    st.sampled_from([".3f", ".6e"]),
    st.integers(120, 400),
)
def test_any_samples_read_back_across_any_block_boundary(tmp_path_factory, rows, marks, style, block_bytes):
    separator, mark = marks
    cells = [[f"{value:{style}}" for value in row] for row in rows]
    text = "".join(separator.join(row).replace(".", mark) + "\r\n" for row in [["fx", "fy"], *cells])
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_BYTES", block_bytes)
        channels = read_channels(path, SPECS, 1)
    np.testing.assert_allclose([c.samples for c in channels], np.array(cells, float).T, rtol=2e-7)

"""A file's stated rate, length and unit. `cases` holds made-up files in the layouts of other programs."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from tests.support.recordings import packed
from toolwear.core.errors import ToolwearError
from toolwear.datasets.dataset import load_dataset
from toolwear.datasets.recordings import read_row_channels
from toolwear.features.health import fault_of
from toolwear.files.recordings import describe_recording, read_channels
from toolwear.signals.channels import ChannelSpec

CASES = Path(__file__).parent / "cases"
FX = [ChannelSpec("fx", "force")]
NOISE = np.random.default_rng(0).normal(0, 1, 2000).round(4)


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "cut.csv").write_bytes(text.encode())
        return tmp_path / "cut.csv"

    return save


def rows_of(case):
    dataset = load_dataset(CASES / case)
    return [read_row_channels(dataset, row) for row in dataset.rows]


@pytest.mark.parametrize(
    ("name", "signals"),
    [
        ("rate-line-misread/mhz.csv", [("AE (V)", "V", 1e6)]),
        ("rate-not-found/scope_increment.csv", [("CH1", "Volt", 25_000), ("CH2", "Volt", 25_000)]),
        ("rate-not-found/scope_seconds.csv", [("CH1", "Volt", 25_000)]),
        ("rate-not-found/time_channel.tdms", [("Cut/Fx", "N", 2000)]),
        ("mat-rate-per-channel/cut.mat", [("Data1_AI_1", "", 2000), ("Data1_Temp", "", 100)]),
        ("catman-export/cut.ASC", [("Fx", "N", 200), ("Fy", "N", 200)]),
        ("other-exports/events_table.csv", [("AI 1 (g)", "g", 25_600)]),
        ("other-exports/version4.mat", [("A", "", 1000)]),
    ],
)
def test_other_programs_exports_give_their_signals_units_and_rates(name, signals):
    columns = [column for column in describe_recording(CASES / name) if not column.is_axis]
    assert [(column.name, column.unit, column.rate_hz) for column in columns] == signals
    channels = read_channels(CASES / name, [ChannelSpec(name, "force") for name, *_ in signals])
    assert [channel.rate_hz for channel in channels] == [rate_hz for *_, rate_hz in signals]
    assert all(len(channel.samples) >= 20 and np.isfinite(channel.samples).all() for channel in channels)


@pytest.mark.parametrize(
    "line",
    [
        "Sample rate: 0.0256 MHz",
        "SampleRate,25.6 kS/s",
        "Sample Rate: 25,600 Hz",
        "Sampling frequency (kHz),25.6",
        "Sampling rate,25.6,kHz",
        "Sample rate,25600,25600",
        "sample_rate_hz = 2.56e4",
        "# fs=25.6k",
        "Abtastrate: 25,6 kHz",
        "Messrate in Hz: 25 600",
        "Fréquence d'échantillonnage : 25,6 kHz",
        "Frequenza di campionamento [Sa/s]: 25600",
        "采样率: 25600Hz",
        "Sample interval: 39.0625 µs",
        "Sampling rate: 0.0390625 ms",
        '"INTERVAL",3.90625E-05',
        "Feed rate: 800\nIncrement: 0.1 mm\nCycle interval: 3\nScan rate: 25600\ndt = 0.000039",
    ],
)
def test_a_rate_is_read_in_its_usual_spellings(saved, line):
    assert read_channels(saved(f"{line}\nFx,Fy\n1.5,2\n2.5,3\n"), FX, 7)[0].rate_hz == 25_600


@pytest.mark.parametrize("lines", ["Sample rate: 1.000 Hz", "Sample rate: 1 Hz\nSample rate: 1 kHz"])
def test_a_rate_that_could_mean_two_things_is_settled_by_the_times_or_refused(saved, lines):
    assert read_channels(saved(f"{lines}\nt [ms],Fx\n0,1.5\n1,2.5\n2,3.5\n"), FX)[0].rate_hz == 1000
    with pytest.raises(ToolwearError, match=r"could mean 1 Hz or 1000 Hz\. Set `rate_hz`"):
        read_channels(saved(f"{lines}\nFx,Fy\n1.5,2\n2.5,3\n"), FX)


def test_a_rate_that_the_times_contradict_is_refused(saved, tmp_path):
    text = (CASES / "rate-line-misread/mhz.csv").read_text().replace("1 MHz", "1 kHz")
    savemat(tmp_path / "cut.mat", {"Fs": 1000, "t": np.arange(50) / 250, "fx": NOISE[:50]})
    for path, measured in (saved(text), "1,000,000"), (tmp_path / "cut.mat", "250"):
        with pytest.raises(ToolwearError, match=f"rate of 1,000 Hz, but its times give {measured} Hz"):
            read_channels(path, FX, 1e6)


@pytest.mark.parametrize(
    "times",
    [np.arange(2000) // 700, np.arange(2000) % 500 / 700, np.arange(2000) / 700 + np.arange(2000) // 500],
    ids=["coarse", "restarting", "pausing"],
)
def test_times_that_are_only_irregular_contradict_no_rate(saved, times):
    rows = "".join(f"{time:.4f},1.5\n" for time in times)
    assert read_channels(saved(f"Sample rate: 700\nTime [s],Fx\n{rows}"), FX)[0].rate_hz == 700


def test_each_series_has_the_rate_of_its_own_times(tmp_path):
    assert [channel.rate_hz for channel in rows_of("mat-rate-per-channel")[0]] == [2000, 100]
    savemat(tmp_path / "cut.mat", {"a": {"fx": NOISE, "fs": 500}, "b": {"fy": NOISE, "dt": 0.1}})
    assert [column.rate_hz for column in describe_recording(tmp_path / "cut.mat")] == [500, 10]
    stamps = np.datetime64("2027-03-01T10:00:00", "us") + 4000 * np.arange(len(NOISE))
    with TdmsWriter(tmp_path / "cut.tdms") as writer:
        writer.write_segment([ChannelObject("run", "At", stamps), ChannelObject("run", "Fx", NOISE)])
    assert read_channels(tmp_path / "cut.tdms", FX)[0].rate_hz == 250


def test_a_channels_own_rate_overrides_one_for_the_whole_file(tmp_path):
    savemat(tmp_path / "cut.mat", {"Fs": 2000, "fx": NOISE, "heat": NOISE[:100]})
    specs = [*FX, ChannelSpec("heat", "temperature", rate_hz=100)]
    assert [channel.duration_s for channel in read_channels(tmp_path / "cut.mat", specs)] == [1, 1]


@pytest.mark.parametrize(
    ("header", "unit", "value"),
    [
        ("Fx [kN]", "N", 2000),
        ("Fx (Newtons)", "kN", 0.002),
        ("Fx / mV", "Volt", 0.002),
        ("Fx in N·m", "Ncm", 200),
        ("Fx\nm/s²", "g", 2 / 9.80665),
        ("Unit;µV\nFx (left)", "mV", 0.002),
        ("Fx [kN]\n-", "N", 2000),
        ("Fx [°F]", "°C", -50 / 3),
        ("Fx [counts]", "N", 2),
        ("Fx [kN]", None, 2),
    ],
)
def test_a_known_unit_is_converted(saved, header, unit, value):
    (channel,) = read_channels(saved(f"{header}\n2;\n2;\n"), [ChannelSpec("fx", "force", unit=unit)], 1)
    assert channel.values() == pytest.approx([value, value])


def test_a_unit_of_another_quantity_is_refused(saved):
    with pytest.raises(ToolwearError, match="fx is in V, which cannot be converted to N"):
        read_channels(saved("Fx [V]\n2\n"), [ChannelSpec("fx", "force", unit="N")], 1)


def test_a_data_sets_files_in_two_units_give_one_signal():
    levels = [channel.values().std() for (channel,) in rows_of("unit-changes-between-files")]
    assert levels == pytest.approx([levels[0]] * 3, rel=0.1) and levels[0] > 100


@pytest.mark.parametrize("name", ["stale.wav", "zero.wav"])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_audio_is_read_whole_whatever_its_header_says(tmp_path, name, suffix):
    path = CASES / "wav-unfinished-header" / name
    expected = np.frombuffer(path.read_bytes()[44:], "<i2")
    path = packed(path, tmp_path / f"{name}{suffix}") if suffix else path
    np.testing.assert_array_equal(read_channels(path, FX)[0].samples, expected)
    np.testing.assert_array_equal(read_channels(path, FX, start_s=0.5)[0].samples, expected[4000:])


def test_an_unfinished_rf64_is_read_whole(tmp_path):
    soundfile.write(path := tmp_path / "cut.wav", NOISE / 8, 1000, "PCM_24", format="RF64")
    data = path.read_bytes()
    path.write_bytes(data[:20] + bytes(24) + data[44:])
    assert read_channels(path, FX)[0].values() == pytest.approx(NOISE / 8, abs=1e-6)


@pytest.mark.parametrize("after", [b"LIST\4\0\0\0INFO", b"ID3\3" + b"\1" * 50, bytes(500)], ids=len)
def test_what_follows_finished_audio_is_no_sound(tmp_path, after):
    soundfile.write(path := tmp_path / "cut.wav", NOISE / 8, 1000)
    path.write_bytes(path.read_bytes() + after)
    assert len(read_channels(path, FX)[0].samples) == len(NOISE)


@pytest.mark.parametrize("mark", ["∞", "Infinity", "OVER", "1.#INF", "9.9E+37"])
@pytest.mark.parametrize(("limit", "fault"), [(3, None), (1.5, "clipped")])
def test_samples_over_the_range_are_clipping(saved, mark, limit, fault):
    cells = ["-" * int(value < 0) + mark if abs(value) > limit else str(value) for value in NOISE]
    (channel,) = read_channels(saved("Fx,Fy\n" + ",1\n".join(cells) + ",1\n"), FX, 1000)
    assert channel.samples == pytest.approx(NOISE.clip(-limit, limit), abs=0.2)
    assert fault_of(channel) == fault


def test_utf_8_is_recognised_wherever_its_characters_fall(saved):
    head = "Fx [µN],Note\n" + "1.5,\n" * 6000
    text = head + "1.5," + "x" * (2**15 - len(head.encode()) - 5) + "ü\n1.5,\n"
    assert describe_recording(saved(text))[0].unit == "µN"

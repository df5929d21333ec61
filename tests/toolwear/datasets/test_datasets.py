import numpy as np
import pytest
from scipy.io import savemat

from tests.support.recordings import write_recording
from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import Conditions
from toolwear.datasets.checking import check_dataset
from toolwear.datasets.dataset import ChannelSpec, DatasetRow, load_dataset
from toolwear.datasets.importing import import_dataset
from toolwear.datasets.recordings import read_row_channels, row_windows
from toolwear.datasets.writing import write_dataset
from toolwear.signals.channels import Channel

SETTINGS = """
wear_limit_um = 200
rate_hz = 100
[[channels]]
name = "Force"
modality = "force"
column = "Fx"
[[channels]]
name = "heat"
modality = "temperature"
rate_hz = 10
"""


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(0, 1000, count).astype(np.int16)


@pytest.fixture
def typed(tmp_path):
    def write(table, settings=SETTINGS):
        (tmp_path / "dataset.toml").write_text(settings)
        (tmp_path / "cuts.csv").write_text(table)
        for seed, name in enumerate("abc"):
            np.savetxt(tmp_path / f"{name}.csv", noise(300, seed), "%d", header="Fx", comments="")
        np.savetxt(tmp_path / "heat.csv", np.arange(30), "%d")
        return tmp_path

    return write


def test_a_row_joins_its_files_at_their_own_rates(typed):
    dataset = load_dataset(typed("tool,file,File.Heat,start_s,end_s\nT1,.\\a.csv,heat.csv,1,2.5\n"))
    force, heat = read_row_channels(dataset, dataset.rows[0])
    assert (force.rate_hz, force.samples.tolist()) == (100, noise(300)[100:250].tolist())
    assert (heat.rate_hz, heat.samples.tolist()) == (10, list(range(10, 25)))
    (window,) = row_windows(dataset, dataset.rows[0])
    assert [channel.name for channel in window.channels] == ["Force", "heat"]


def test_per_cut_values_stand_in_for_files(typed):
    dataset = load_dataset(typed("Tool;force.RMS;heat.mean;file\nT1;1,5;;\nt1;;40;a.csv\n") / "cuts.csv")
    first, second = dataset.rows
    assert (first.values, read_row_channels(dataset, first)) == ({"Force.rms": 1.5}, [])
    assert [channel.name for channel in read_row_channels(dataset, second)] == ["Force"]
    assert (list(dataset.by_tool()), second.group) == (["T1"], "T1")


def test_labels_can_be_left_unread(typed):
    (row,) = load_dataset(typed("tool,wear_um,wear_class,ended\nT1,secret,worn,secret\n"), labels=False).rows
    assert (row.wear_um, row.wear_class, row.ended) == (None, None, None)


def test_ends_measurements_and_verdicts_are_read_as_typed_and_counted(typed):
    folder = typed(
        "Tool;Machine;Tool type;Cutting min;Gauge (um);Verdict;Ended\n"
        "T1;M1;drill;1;80,5;Near its end;\nT2;m1;drill;1;;good;\nT1;M1;drill;2;;SPENT;Worn\n"
    )
    entered = [(row.gauge_um, row.verdict, row.ended) for row in load_dataset(folder).rows]
    assert entered == [(80.5, "near_end", None), (None, "good", None), (None, "spent", "worn")]
    report = check_dataset(folder)
    assert "1 machine, 1 tool type, 1 ended label, 1 measurement, 3 verdicts." in report.summary
    assert "Some tools have no ended (T2), so their lives are not known." in report.warnings
    assert not any("not to train" in warning or "not used" in warning for warning in report.warnings)


def test_a_channel_can_be_left_out(typed):
    dataset = load_dataset(typed("tool,file,file.heat,force.rms,heat.mean\nT1,a.csv,heat.csv,1,2\n"))
    cool = dataset.without_channels(["Heat"])
    assert cool.rows[0].values == {"Force.rms": 1}
    assert [channel.name for channel in read_row_channels(cool, cool.rows[0])] == ["Force"]
    bare = dataset.without_channels(["heat", "force"])
    assert read_row_channels(bare, bare.rows[0]) == []
    with pytest.raises(ToolwearError, match=r"no channel 'sound'\. Its channels: Force, heat"):
        dataset.without_channels(["sound"])


@pytest.mark.parametrize(
    ("table", "settings", "cause"),
    [
        ("tool,wear_um\n,3\n", SETTINGS, "line 2: tool is empty"),
        ("tool,wear_um\nT1,-3\n", SETTINGS, "line 2: wear_um '-3' is outside"),
        ("tool,cutting_min\nT1,5\nT2,1\nT1,4\n", SETTINGS, "line 4: .* on line 2"),
        ("tool,ended\nT1,worn\nT2,\nT1,\n", SETTINGS, "line 4: tool 'T1' has already ended on line 2"),
        ("tool,start_s,end_s\nT1,5,5\n", SETTINGS, "not after start_s"),
        ("tool,file.sound\nT1,a.wav\n", SETTINGS, "no such channel"),
        ("tool\n", SETTINGS, "no rows"),
        ("tool\nT1\n", SETTINGS.replace("wear_limit_um", "wear_limit"), "unknown field `wear_limit`"),
        ("tool\nT1\n", SETTINGS.replace('"force"', '"torque"'), "one of sound, vibration"),
        ("tool\nT1\n", SETTINGS.replace('"heat"', '"force"'), "2 channels are named"),
        ("tool\nT1\n", SETTINGS.replace('"Fx"', "0"), "count from 1"),
        ("tool\nT1\n", "a = " + "[" * 5000, "not TOML"),
    ],
    ids=range(12),
)
def test_a_mistake_is_refused_with_its_place(typed, table, settings, cause):
    with pytest.raises(ToolwearError, match=cause):
        load_dataset(typed(table, settings))


def test_what_is_written_reads_back_in_its_native_width(tmp_path):
    channels = [
        Channel("microphone", "sound", 8000, noise(8000), scale=2**-15),
        Channel("fx", "force", 1000, noise(1000, 1), scale=0.1),
        Channel("fy", "force", 1000, noise(1000, 2).astype(np.float32)),
        Channel("heat", "temperature", 2.5, np.array([20.0, 21.0]), "level"),
    ]
    row = DatasetRow(
        "=T/1", "batch", wear_um=1.234, chip="serrated", conditions=Conditions(teeth=4, coolant="wet")
    )
    specs = [ChannelSpec(one.name, one.modality, one.kind, column=9) for one in channels]
    rows = [(row, channels), (row, channels[1:3])]
    dataset = write_dataset(tmp_path / "set", rows, name="set", channels=specs, simulated=True)

    def facts(channels):
        return [(c.name, c.kind, c.rate_hz, c.scale, c.samples.dtype, c.samples.tolist()) for c in channels]

    assert [facts(read_row_channels(dataset, read)) for read in dataset.rows] == [
        facts(written) for _, written in rows
    ]
    for field in ("tool", "group", "wear_um", "chip", "conditions"):
        assert getattr(dataset.rows[0], field) == getattr(row, field)
    assert dataset.simulated
    with pytest.raises(ToolwearError, match="not empty"):
        write_dataset(tmp_path / "set", [], name="other", channels=specs)
    assert load_dataset(tmp_path / "set").name == "set"


def test_a_failed_write_leaves_the_folder_empty(tmp_path):
    def rows():
        yield DatasetRow("T1"), [Channel("fx", "force", 10, noise(10))]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_dataset(tmp_path, rows(), name="set", channels=[ChannelSpec("fx", "force")])
    assert not list(tmp_path.iterdir())


def test_a_valid_set_has_no_errors_or_warnings(typed):
    rows = "".join(f"T{name},{name}.csv,5,210,40\n" for name in "abc")
    report = check_dataset(typed("tool,file,cutting_min,wear_um,heat.mean\n" + rows))
    assert (report.errors, report.warnings) == ([], [])
    assert "3 rows, 3 tools" in report.summary


def test_check_names_every_problem_in_one_run(typed):
    folder = typed(
        "tool,group,file,wear_um,wear_class,feed_mm_r,end_s,heat.mean\n"
        "T1,g1,a.csv,150,fresh,,,1\nT1,g2,a.csv,90,fresh,,,1\nT2,g1,gone.csv,,,,,1\n"
        "T2,g1,b.csv,lots,,,,1\nT2,g1,c.csv,,,,9,1\n"
    )
    (folder / "c.csv").write_text("Fx\n" + "0\n" * 300)
    report = check_dataset(folder)
    causes = ["line 5: wear_um 'lots'", "line 4: ", "same samples are in several"]
    assert all(cause in error for cause, error in zip(causes, report.errors, strict=True))
    for cause in (
        *("Is it feed_mm_rev?", "only one tool (fresh)", "No tool reaches", "no cutting_min"),
        *(
            "Wear falls by over 20 um on line 3",
            "this set has 2",
            "more than one group (T1)",
            "Force is dead on line 6",
        ),
        "past the end of the recording on line 6",
    ):
        assert cause in " ".join(report.warnings)


def test_nasas_mat_file_is_imported(tmp_path):
    signals = ["smcAC", "smcDC", "vib_table", "vib_spindle", "AE_table", "AE_spindle"]
    fields = ["case", "VB", "time", "DOC", "feed", "material", *signals]
    runs = [
        (3, wear, time, 1.5, 0.5, 2, *(noise(99, n) for n in range(6)))
        for wear, time in [(0.11, 2), (np.nan, 4)]
    ]
    savemat(tmp_path / "mill.mat", {"mill": np.array([runs], [(field, object) for field in fields])})
    dataset = import_dataset(tmp_path, tmp_path / "out")
    assert [(c.tool, c.cutting_min, c.wear_um) for c in dataset.rows] == [
        ("case3", 2, 110),
        ("case3", 4, None),
    ]
    assert dataset.rows[0].conditions.material == "steel"
    last = read_row_channels(dataset, dataset.rows[1])[-1]
    assert (last.name, last.rate_hz, last.samples.tolist()) == ("ae_spindle", 250, noise(99, 5).tolist())


def test_phm_2010s_folders_are_imported_with_the_worst_flute(tmp_path):
    for name in ("c1/c1/c_1_010.csv", "c1/c1/c_1_002.csv", "c2/c_2_001.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("0.1,0.2,0.3,0.4,0.5,0.6,0.75\n" * 5)
    (tmp_path / "c1/c1_wear.csv").write_text("cut,flute_1,flute_2,flute_3\n2,30,48.5,37\n10,60,,61\n")
    dataset = import_dataset(tmp_path, tmp_path / "out")
    rows = [(row.tool, row.cutting_min, row.wear_um) for row in dataset.rows]
    assert rows == [("c1", 0.14, 48.5), ("c1", 0.7, None), ("c2", 0.07, None)]
    last = read_row_channels(dataset, dataset.rows[0])[-1]
    assert (last.name, last.rate_hz, last.samples[0]) == ("ae_rms", 50_000, 0.75)


def test_sounds_are_imported_from_a_folder_for_each_class(tmp_path):
    for name in (
        "800rpm/Fresh_Tool/10.wav",
        "800rpm/Fresh_Tool/2.wav",
        "900rpm/ModeratelyWorn/1.flac",
        "900rpm/C/1.wav",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_recording(tmp_path / name, noise((99, 2)), 8000)
    with pytest.raises(ToolwearError, match="--class FOLDER=CLASS"):
        import_dataset(tmp_path, tmp_path / "out")
    dataset = import_dataset(tmp_path, tmp_path / "out", classes={"c": "worn"})
    assert [(c.file[3:], c.wear_class, c.group, c.conditions.spindle_rpm) for c in dataset.rows] == [
        ("800rpm/Fresh_Tool/2.wav", "fresh", "800rpm", 800),
        ("800rpm/Fresh_Tool/10.wav", "fresh", "800rpm", 800),
        ("900rpm/C/1.wav", "worn", "900rpm", 900),
        ("900rpm/ModeratelyWorn/1.flac", "moderate", "900rpm", 900),
    ]
    assert len(read_row_channels(dataset, dataset.rows[0])[0].samples) == 99

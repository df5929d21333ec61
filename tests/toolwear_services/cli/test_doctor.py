import sys
from contextlib import closing

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from tests.support.doctor import doctor
from tests.support.mtconnect import PROBE, Agent
from tests.support.plants import write_plant
from toolwear.models.bundle import Bundle
from toolwear.models.card import ModelCard
from toolwear.plant.file import load_plant
from toolwear.shop.live_models import add_bundle
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.store.database import Database
from toolwear.store.models import ModelSlot, assign
from toolwear_services.cli import main
from toolwear_services.cli.doctor.sampling import Trace
from toolwear_services.cli.doctor.sensors import level_findings, rate_findings

NOISE = np.random.default_rng(0).normal(size=8000)


def folder_source(tmp_path, **signals):
    (tmp_path / "cuts").mkdir()
    soundfile.write(tmp_path / "cuts/1.wav", np.clip(np.column_stack(list(signals.values())), -1, 1), 8000)
    return {
        "kind": "folder",
        "path": "cuts",
        "channels": [{"name": n, "modality": "vibration"} for n in signals],
    }


def mtconnect(agent):
    return {"controller": {"kind": "mtconnect", "url": agent.url, "poll_s": 0.1}}


def test_a_wrong_plant_file_is_a_problem_that_names_the_setting(tmp_path):
    findings = doctor(write_plant(tmp_path, machine={"toool": 1}))
    assert findings["plant file"].startswith("problem") and "machines[1].toool" in findings["plant file"]
    assert "toolwear init" in doctor(tmp_path / "none.toml")["plant file"]


def test_each_sensor_is_judged_and_a_folders_files_are_not_consumed(tmp_path):
    source = folder_source(tmp_path, good=NOISE / 10, loud=NOISE * 2, cut=NOISE * 0, faint=NOISE / 2**14)
    plant_file = write_plant(tmp_path, machine={"sources": [source]})
    before = set(tmp_path.rglob("*"))
    findings = doctor(plant_file)
    assert findings["good"].startswith("ok: RMS 0.1")
    assert findings["loud"].startswith("problem") and "Lower the gain" in findings["loud"]
    assert findings["cut"].startswith("problem") and "Check the cable" in findings["cut"]
    assert findings["faint"].startswith("warning") and "raise the gain" in findings["faint"]
    assert "No tool is identified" in findings["tool"]
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(("value", "verdict"), [(np.nan, "problem"), (0, "warning"), (4, "ok")])
def test_a_slow_value_may_be_constant_but_must_be_a_number(value, verdict):
    [finding] = level_findings(Channel("amps", "current", 10, np.full(100, value, np.float32), "level"))
    assert finding.verdict == verdict


@pytest.mark.parametrize(("true_hz", "verdict"), [(48_005, "ok"), (44_100, "problem"), (96_000, "problem")])
def test_the_true_rate_shows_through_jitter_and_a_backlog(true_hz, verdict):
    trace, block = Trace(), Channel("microphone", "sound", 48_000, np.zeros(12_000, np.int16))
    for index, delay_s in enumerate(np.random.default_rng(1).exponential(0.05, 40)):
        trace.add(block, max(index * 12_000 / true_hz, 1.0) + delay_s, gap=False)
    assert [finding.verdict for finding in rate_findings(trace)] == [verdict]


def test_missing_context_and_a_wrong_clock_come_with_their_remedies(tmp_path):
    with Agent(PROBE.replace("TOOL_", "x:"), clock_ahead_s=-600) as agent:
        agent.observe({"execution": "3", "rpm": 900, "feed": 6000, "program": "\x9b2JO1"})
        plant_file = write_plant(tmp_path, machine=mtconnect(agent))
        findings = doctor(plant_file)
        shown = CliRunner().invoke(main, ["doctor", str(plant_file), "--seconds", "1"]).stdout
    assert findings["tool"].startswith("problem") and "controller.items.tool" in findings["tool"]
    assert "active = [3]" in findings["execution"]
    assert "controller.feed_unit" in findings["feed_unit"]
    assert findings["part_count"].startswith("warning")
    assert "s behind this computer's" in findings["controller clock"]
    assert "no life counters" in findings["assets"]
    assert "?2JO1" in shown


def test_an_agent_without_its_adapter_or_gone_is_a_problem(tmp_path):
    with Agent() as agent:
        agent.observe({"tool": "UNAVAILABLE"})
        plant_file = write_plant(tmp_path, machine=mtconnect(agent))
        assert "every value is unavailable" in doctor(plant_file)["controller"]
    assert "cannot be reached" in doctor(plant_file)["controller"]


def test_a_missing_driver_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "toolwear_services.gateway.sources.soundcard", raising=False)
    monkeypatch.setitem(sys.modules, "sounddevice", None)
    source = {"kind": "soundcard", "device": "USB", "channels": [{"name": "microphone"}]}
    assert ".[soundcard]" in doctor(write_plant(tmp_path, machine={"sources": [source]}))["driver"]


@pytest.mark.parametrize(
    ("channels", "card", "expected"),
    [
        ({"x": "vibration"}, {}, "ok: It fits"),
        (
            {"x": "vibration"},
            {"simulated": True},
            "problem: The model will not be used: it was trained on simul",
        ),
        ({"z": "vibration"}, {}, "problem: The model will not be used: it was trained on the channels z"),
        ({"x": "force"}, {}, "problem: x was force"),
        ({"x": "sound"}, {}, "problem: The machine has no sound channel"),
        ({"x": "vibration", "y": "force"}, {}, "warning: It was trained with y too"),
        ({"x": "vibration"}, {"trained_rates_hz": {"x": 250}}, "ok: It fits"),
        ({"x": "vibration"}, {"trained_rates_hz": {"x": 50_000}}, "warning: x had 50,000 Hz in training"),
    ],
)
def test_a_model_is_checked_against_the_sensors(tmp_path, channels, card, expected):
    specs = tuple(ChannelSpec(name, modality) for name, modality in channels.items())
    bundle = Bundle.of(ModelCard(name="m", model="tracker", channels=specs, **{"simulated": False} | card))
    (tmp_path / "m.toolwear").write_bytes(bundle.to_bytes())
    machine = {"sources": [folder_source(tmp_path, x=NOISE / 10)]}
    findings = doctor(write_plant(tmp_path, models=["m.toolwear", "gone.toolwear"], machine=machine))
    assert findings["m.toolwear"].startswith(expected) and findings["gone.toolwear"].startswith("problem")


@pytest.mark.parametrize(
    ("scope", "target"), [("machine", "mill"), ("tool_type", "Drill"), ("machine", "other")]
)
def test_a_model_promoted_in_the_registry_is_checked_against_the_sensors(tmp_path, scope, target):
    card = ModelCard(name="m", model="tracker", simulated=False, channels=(ChannelSpec("z", "vibration"),))
    bundle = Bundle.of(card)
    plant_file = write_plant(
        tmp_path, machine={"name": "mill", "sources": [folder_source(tmp_path, x=NOISE / 10)]}
    )
    with closing(Database(load_plant(plant_file).database_url)) as database:
        database.migrate()
        with database.write() as connection:
            add_bundle(connection, bundle, "ann")
            assign(connection, ModelSlot(scope, target, "sensors", "live"), bundle.version, "ann")
    findings = [text for subject, text in doctor(plant_file).items() if bundle.version in subject]
    assert ["trained on the channels z" in text for text in findings] == [True] * (target != "other")


def test_a_damaged_database_is_a_problem(tmp_path):
    (tmp_path / "toolwear-data").mkdir()
    (tmp_path / "toolwear-data/toolwear.db").write_text("not a database " * 100)
    assert doctor(write_plant(tmp_path))["database"].startswith("problem")

import pytest

from tests.support.gateway import CollectingSink, plant_of, running, windows
from tests.support.waiting import wait_until
from toolwear.models.bundle import Bundle
from toolwear.models.card import ModelCard
from toolwear.signals.channels import ChannelSpec


@pytest.mark.parametrize(
    ("setting", "has_units", "peak"),
    [({}, False, 3000), ({}, True, 3), ({"unit": "daN"}, True, 300), ({"scale": 2}, True, 6000)],
    ids=["the first file's", "the model's", "the plant file's", "scaled by the user"],
)
def test_a_channel_keeps_one_unit_across_files_and_restarts(tmp_path, setting, has_units, peak):
    trained = (ChannelSpec("fx", "force", unit="kN"),)
    card = ModelCard(name="set", model="tracker", simulated=False, channels=trained, has_units=has_units)
    model = Bundle.of(card).save(tmp_path / "model.toolwear")
    channels = [{"name": "fx", "modality": "force", **setting}]
    source = {"kind": "folder", "path": "in", "settle_s": 0.05, "rate_hz": 1000, "channels": channels}
    (tmp_path / "in").mkdir()
    plant = plant_of(tmp_path, {"name": "mill", "tool": "T1", "models": [str(model)], "sources": [source]})
    for unit, value in ("N", 3000), ("kN", 3):
        (tmp_path / f"in/{unit}.csv").write_text(f"Fx [{unit}]\n" + f"{value}\n{-value}\n" * 1500)
        sink = CollectingSink()
        with running(plant, sink):
            wait_until(lambda sink=sink: windows(sink.messages))
        assert windows(sink.messages)[-1].channels[0].values().max() == pytest.approx(peak)

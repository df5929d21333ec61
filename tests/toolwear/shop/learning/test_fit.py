"""The registry and the doctor hold a model against what a machine really sends."""

from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import replace

from tests.support.doctor import doctor
from tests.support.gateway import CollectingSink, events, plant_of, running
from tests.support.learning import END_MILL, MILL, LearningShop
from tests.support.messages import window
from tests.support.waiting import wait_until
from toolwear.core.errors import ToolwearError
from toolwear.messages.records import FeatureRates, GatewayHealth, Window
from toolwear.models.bundle import Bundle
from toolwear.models.card import ModelCard
from toolwear.plant.file import load_plant
from toolwear.shop.learning.registry import Registry
from toolwear.shop.learning.retraining import retrain
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.store.database import Database
from toolwear.store.models import assignments
from toolwear.training.options import TrainOptions
from toolwear_services.gateway.packing import Packer

OTHER_RATES = "mill sends features at other sample rates .*force at 5,000 Hz.* send = "


@pytest.fixture
def shop(sqlite_database, tmp_path):
    return LearningShop(sqlite_database, tmp_path)


def reports(shop, *feature_rates):
    shop.feed.builder.health = GatewayHealth(feature_rates=feature_rates)
    shop.cycle(shop.feed.cut() + shop.feed.event("heartbeat"))


def test_a_model_goes_live_only_once_the_gateway_sends_features_at_its_rates(shop, tmp_path):
    (folder := tmp_path / "watched").mkdir()
    source = {"kind": "folder", "path": folder, "channels": [{"name": "force", "modality": "force"}]}
    cut = Window(window().header, (Channel("force", "force", 20_000, np.sin(np.arange(20_000.0))),))

    def start_gateway(*models):
        plant = plant_of(tmp_path, {"name": "mill", "sources": [source], "models": models}, send="features")
        if not models:
            list(Packer.of(plant, plant.machines[0]).pack([cut]))  # in an earlier run
        with running(plant, sink := CollectingSink()):
            wait_until(lambda: events(sink.messages, "heartbeat"))
        shop.send(sink.messages)

    shop.cycle(shop.feed.cut())
    start_gateway()
    other, own = (shop.model(str(hz), trained_rates_hz={"force": hz}) for hz in (5000, 20_050))
    assert not [line for line in shop.registry.assign(own, [MILL], "live") if "rates" in line]
    with pytest.raises(ToolwearError, match=OTHER_RATES):
        shop.registry.assign(other, [MILL], "live")
    assert "other sample rates" in shop.registry.assign(other, [MILL], "shadow")[-1]
    with pytest.raises(ToolwearError, match=OTHER_RATES):
        shop.registry.promote(other)
    start_gateway(shop.live_models.bundle(other).save(tmp_path / "other.toolwear"))
    assert not [line for line in shop.registry.promote(other) if "rates" in line]


def test_a_type_is_held_against_its_machines_and_unknown_rates_are_named(shop):
    version = shop.model("other", trained_rates_hz={"force": 5000})
    reports(shop, FeatureRates({"force": 20_000}))
    with pytest.raises(ToolwearError, match=OTHER_RATES):
        shop.registry.assign(version, [END_MILL], "live")
    reports(shop, FeatureRates({}))
    assert "has not sampled a cut yet" in shop.registry.assign(version, [END_MILL], "live")[-1]
    reports(shop)
    assert not [line for line in shop.registry.assign(version, [MILL], "live") if "rates" in line]


def test_retrain_does_not_recommend_what_cannot_go_live(shop, monkeypatch):
    monkeypatch.setattr("toolwear.training.fit.waveform_rates_hz", lambda _: {"force": 5000})
    for rate_um_min in (5, 8, 11):
        shop.wear_out(rate_um_min)
    reports(shop, FeatureRates({"force": 20_000}))
    result = retrain(shop.registry, END_MILL, TrainOptions(progress=False))
    assert "cannot go live yet" in result.advice and "5,000 Hz" in result.advice and not result.recommended


@pytest.fixture
def cell(tmp_path):
    """Its plant file, and a shop on its database. The machine's force is in kN."""
    (tmp_path / "watched").mkdir()
    (file := tmp_path / "plant.toml").write_text(
        '[[machines]]\nname = "mill"\n[[machines.sources]]\nkind = "folder"\npath = "watched"\n'
        'channels = [{name = "force", modality = "force", unit = "kN"}]\n'
    )
    with closing(Database(load_plant(file).database_url)) as database:
        database.migrate()
        yield file, LearningShop(database, tmp_path)


def test_the_doctor_names_a_shadow_that_would_get_few_windows(cell):
    file, shop = cell
    version = shop.model("other", trained_rates_hz={"force": 5000})
    shop.registry.assign(version, [MILL], "shadow")
    reports(shop, FeatureRates({"force": 20_000}))
    assert "warning: mill sends features at other sample rates" in doctor(file)[f"shadow {version}"]


def test_a_channel_in_another_unit_is_refused_by_the_registry_and_the_doctor(cell):
    file, shop = cell
    spec, cause = ChannelSpec("force", "force", unit="N"), "force was in N in training and is in kN here"
    registry = Registry(load_plant(file), shop.database, "ann")
    with pytest.raises(ToolwearError, match=cause):
        registry.assign(shop.model("newtons", channels=(spec,), has_units=True), [MILL], "live")
    assert not shop.read(assignments)
    assert registry.assign(
        shop.model("kilonewtons", channels=(replace(spec, unit="kN"),), has_units=True), [MILL], "live"
    )
    Bundle.of(ModelCard(name="n", model="tracker", simulated=False, channels=(spec,), has_units=True)).save(
        file.with_name("n.toolwear")
    )
    file.write_text(file.read_text().replace('name = "mill"', 'name = "mill"\nmodels = ["n.toolwear"]'))
    assert doctor(file)["n.toolwear"].startswith(f"problem: {cause}")

from pathlib import Path

import msgspec
import pytest

from tests.support.bundles import sensor_bundle, sound_bundle
from tests.support.plants import write_plant
from toolwear.core.errors import ToolwearError
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.plant.file import Plant, load_plant
from toolwear.shop.live_models import LiveModels, add_bundle
from toolwear.store.models import ModelSlot, assign, pin_models


def renamed(name):
    bundle = load_bundle(sensor_bundle())
    return Bundle.of(
        msgspec.structs.replace(bundle.card, name=name), [*bundle.networks.values()], bundle.tracker
    )


def started_with(database, folder, *models):
    live_models = LiveModels(database)
    live_models.adopt(load_plant(write_plant(folder, models=models)))
    return live_models


def put(database, bundle, scope="machine", target="mill", role="live"):
    with database.write() as connection:
        add_bundle(connection, bundle, "planner")
        assign(connection, ModelSlot(scope, target, "sensors", role), bundle.version, "planner")
    return bundle.version


def test_the_registry_follows_the_plant_file(database, tmp_path):
    first, second = load_bundle(sensor_bundle()), renamed("second")
    for bundles in ([first], [second], [], [second], [first]):
        live_models = started_with(
            database, tmp_path, *(bundle.save(tmp_path / "model") for bundle in bundles)
        )
        assert list(live_models.live("mill", None, simulated=True).values()) == [b.version for b in bundles]
    assert live_models.bundle(second.version).to_bytes() == second.to_bytes()


@pytest.mark.parametrize("harm", [Path.unlink, lambda file: file.write_bytes(b"damaged")])
def test_the_stored_bundle_stands_in_for_a_lost_file(sqlite_database, tmp_path, caplog, harm):
    file = renamed("first").save(tmp_path / "model")
    before = started_with(sqlite_database, tmp_path, file, sound_bundle()).live("mill", None, simulated=True)
    harm(file)
    machines = [{"name": "new", "models": [file]}, {"name": "mill", "models": [file, sound_bundle()]}]
    live_models = LiveModels(sqlite_database)
    live_models.adopt(Plant.model_validate({"machines": machines}))
    assert live_models.live("mill", None, simulated=True) == before
    assert live_models.live("new", None, simulated=True) == {"sensors": before["sensors"]}
    assert file.name in caplog.text and before["sensors"] in caplog.text


def test_a_lost_file_that_was_never_stored_is_refused(sqlite_database, tmp_path):
    started_with(sqlite_database, tmp_path, sound_bundle())
    with pytest.raises(ToolwearError, match=r"Cannot read the model .*mistyped"):
        started_with(sqlite_database, tmp_path, sound_bundle(), tmp_path / "mistyped")


def test_a_promotion_outlasts_a_restart(sqlite_database, tmp_path):
    started_with(sqlite_database, tmp_path, sensor_bundle())
    promoted = put(sqlite_database, renamed("promoted"))
    for models in ([sensor_bundle()], []):
        assert started_with(sqlite_database, tmp_path, *models).serving("mill", "7", "sensors") == [promoted]


def test_a_tool_is_served_by_its_type_s_model_a_shadow_and_the_model_it_began_on(sqlite_database, tmp_path):
    live_models = started_with(sqlite_database, tmp_path, sensor_bundle(), sound_bundle())
    began_on = live_models.live("mill", None, simulated=True)
    of_type = put(sqlite_database, renamed("type"), "tool_type", "end mill")
    shadow = put(sqlite_database, renamed("shadow"), role="shadow")
    with sqlite_database.write() as connection:
        pin_models(connection, "mill", "7", "end mill", began_on.values())
    live_models.refresh()
    assert live_models.serving("mill", "7", "sensors") == [began_on["sensors"], of_type, shadow]
    assert live_models.serving("mill", "8", "sensors") == [began_on["sensors"], shadow]
    assert live_models.serving("mill", "7", "sound") == [began_on["sound"]]


def test_no_life_on_a_real_machine_begins_on_a_simulated_model(sqlite_database, tmp_path):
    assert started_with(sqlite_database, tmp_path, sensor_bundle()).live("mill", None, simulated=False) == {}


def test_two_models_for_one_stream_are_refused(sqlite_database, tmp_path):
    with pytest.raises(ToolwearError, match="two models for its sensors stream"):
        started_with(sqlite_database, tmp_path, sensor_bundle(), renamed("b").save(tmp_path / "b"))

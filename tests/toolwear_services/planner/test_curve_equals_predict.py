from dataclasses import replace

import pytest

from tests.support.bundles import sensor_bundle, sensor_dataset
from tests.support.shop import Shop
from toolwear.datasets.dataset import load_dataset
from toolwear.life.following import read_row
from toolwear.models.bundle import load_bundle
from toolwear.models.prediction import predict_rows
from toolwear_services.agents.processing import Processor
from toolwear_services.gateway.replay import replay


def test_a_replayed_tools_stored_curve_is_that_of_predict(database):
    dataset = load_dataset(sensor_dataset())
    tool, rows = max(dataset.by_tool().items(), key=lambda item: len({row.operation for row in item[1]}))
    rows[4] = replace(rows[4], file="missing.csv", channel_files={})
    dataset = dataset.subset(rows)
    shop = Shop(database, model=sensor_bundle())
    replay(dataset, shop.plant, "mill", Processor(database, shop.live_models), [tool])
    shop.planner.cycle()
    predicted = list(predict_rows(load_bundle(sensor_bundle()), (read_row(dataset, row) for row in rows)))
    assert len(shop.curve(tool)) == len(rows)
    for point, line in zip(shop.curve(tool), predicted, strict=True):
        expected = line.wear_um, line.wear_low_um, line.wear_high_um
        assert (point.wear_um, point.wear_low_um, point.wear_high_um) == pytest.approx(expected, abs=0.06)
        assert (point.chip, point.flags) == (line.chip, line.flags)
    assert "unreadable" in shop.curve(tool)[4].flags

"""The linear paths, beside a network that has had one epoch and so knows next to nothing."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import Dataset, DatasetRow
from toolwear.features.extract import extract
from toolwear.life.following import FeatureRow
from toolwear.models.sensors import SensorRunner
from toolwear.signals.channels import Channel, ChannelSpec
from toolwear.training.networks.mm_dl import DESIGN
from toolwear.training.options import TrainOptions
from toolwear.training.sensor_recipe import SensorRecipe

SPECS = ChannelSpec("load", "current", rate_hz=2500), ChannelSpec("shake", "vibration", rate_hz=2500)
DATASET = Dataset("made up", Path(), 300, True, SPECS, ())
FORMS = {1000: "continuous", 2000: "segmented", 4000: "serrated"}  # by speed, where the chip holds


def row_of(tool, wear_um, depth_mm, rpm=1000, breaks=False, seed=0):
    """The load follows depth more than wear. The shaking tells tools apart, and shows broken chips."""
    generator = np.random.default_rng([tool, seed])
    load = depth_mm * (wear_um + 50) ** 0.4 * generator.normal(1, 0.1, 2500)
    bursts = generator.lognormal(0, 0.6 * breaks, 50).repeat(50)
    shake = np.random.default_rng(tool).lognormal() * bursts * generator.normal(size=2500)
    channels = [
        Channel(spec.name, spec.modality, 2500, one) for spec, one in zip(SPECS, (load, shake), strict=True)
    ]
    conditions = Conditions(spindle_rpm=rpm, depth_mm=depth_mm)
    chip = "discontinuous" if breaks else FORMS[rpm]
    row = DatasetRow(f"t{tool}", wear_um=wear_um, chip=chip, conditions=conditions)
    return FeatureRow.of(row, (extract("sensors", channels, conditions),))


def train(rows, **settings):
    recipe = SensorRecipe(folds=2, batch=8, **settings)
    return DESIGN.train("mm-dl", DATASET, rows, TrainOptions(epochs=1, progress=False, sensor_recipe=recipe))


def infer(trained, rows):
    return SensorRunner(trained.network).infer([row.features[0] for row in rows])


@pytest.fixture(scope="module")
def rows():
    return [
        row_of(tool, 40 * cut, (0.5, 1, 2, 4)[tool % 4], list(FORMS)[cut % 3], cut % 4 == 1, cut)
        for tool in range(8)
        for cut in range(12)
    ]


@pytest.fixture(scope="module")
def trained(rows):
    return train(rows)


def test_a_deep_cut_is_not_taken_for_wear(rows, trained):
    unseen = [row_of(20, 60, depth_mm=3), row_of(21, 380, depth_mm=0.7)]
    deep_um, shallow_um = (one.wear_um for one in infer(trained, unseen))
    assert deep_um < 130 and shallow_um > 280  # the untrained network draws both towards the mean of 220
    assert trained.figures["network_rmse_um"] < train(rows, paths=False).figures["network_rmse_um"] / 2


def test_chip_form_comes_from_the_conditions_and_its_breaking_from_the_signal(trained):
    unseen = [row_of(20, 200, 1, rpm, breaks) for rpm in FORMS for breaks in (False, True)]
    inferences = infer(trained, unseen)
    assert [one.chip for one in inferences] == [row.chip for row in unseen]
    assert min(max(one.chip_probabilities) for one in inferences) > 0.7


def test_a_load_far_beyond_training_does_not_give_a_runaway_wear(trained):
    (inference,) = infer(trained, [row_of(20, 1e6, depth_mm=0.5)])
    assert 440 < inference.wear_um < 1.5 * 440


def test_a_path_is_left_out_where_its_conditions_are_not_known(rows, trained):
    window = replace(row_of(20, 60, depth_mm=4).features[0], conditions=Conditions(spindle_rpm=1000))
    with_paths, alone = (
        SensorRunner(one.network).infer([window])[0] for one in (trained, train(rows, paths=False))
    )
    assert with_paths.wear_um == pytest.approx(alone.wear_um, abs=0.01)


def test_a_tool_does_not_teach_the_paths_that_give_its_out_of_fold_wear(rows):
    """Only this tool cuts at its depth, so a path that saw its raised labels can follow them."""
    own = [row_of(30, 40 * cut, depth_mm=16, seed=cut) for cut in range(12)]
    raised = train(rows + [replace(row, wear_um=row.wear_um + 200) for row in own])
    out_of_fold = [raised.out_of_fold[row.features[0]] for row in own]
    unseen_um, seen_um = (
        np.mean([one.wear_um for one in some]) for some in (out_of_fold, infer(raised, own))
    )
    assert unseen_um < seen_um - 40

"""`bundle-v1.toolwear` is a tiny MM-DL with a tracker, from simulated data. Never remake it: add another."""

from pathlib import Path

import numpy as np
import pytest

from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import DatasetRow
from toolwear.features.extract import extract
from toolwear.life.following import FeatureRow
from toolwear.models.bundle import load_bundle
from toolwear.models.prediction import predict_rows, predict_windows
from toolwear.signals.channels import Channel

SAMPLE = Path(__file__).with_name("bundle-v1.toolwear")


def test_the_first_formats_bundle_opens_and_predicts_as_it_did():
    bundle = load_bundle(SAMPLE)
    force = Channel("force_x", "force", 5000, 200 + 150 * np.sin(np.arange(5000) * 0.15) ** 3)
    row = FeatureRow.of(DatasetRow("tool", cutting_min=10), (extract("sensors", [force], Conditions()),))
    (window,), (followed,) = predict_windows(bundle, [row]), predict_rows(bundle, [row])
    assert (bundle.version, bundle.to_bytes()) == ("f16ff85d08f1", SAMPLE.read_bytes())
    assert (window.wear_um, window.chip) == (pytest.approx(148.8, abs=1), "continuous")
    assert 0 <= followed.wear_low_um < followed.wear_um < followed.wear_high_um

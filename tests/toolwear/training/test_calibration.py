import numpy as np
import pytest

from toolwear.models.network import softmax
from toolwear.training.calibration import fit_temperature


def test_overconfident_logits_get_the_true_temperature():
    generator = np.random.default_rng(0)
    logits = generator.normal(0, 1.5, (4000, 4))
    labels = generator.multinomial(1, softmax(logits)).argmax(axis=1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.1)


def test_eight_correct_classes_do_not_give_a_probability_of_one():
    logits, labels = np.tile([20.0, 0.0], (8, 1)), np.zeros(8, int)
    assert softmax(logits / fit_temperature(logits, labels))[0, 0] == pytest.approx(0.9, abs=0.02)

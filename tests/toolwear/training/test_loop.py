import numpy as np
import pytest
import torch

from toolwear.core.errors import ToolwearError
from toolwear.training.loop import LearningSchedule, fit_network
from toolwear.training.options import TrainOptions

ONES = np.ones((4, 1), np.float32)


def fit(validation_target, target=10.0, **options):
    """A line pulled towards `target`, past the value that validation prefers."""
    epochs = []

    def batches(generator):
        epochs.append(1)
        yield ONES, (target + generator.normal(0, 0.1, ONES.shape)).astype(np.float32)

    network = fit_network(
        lambda: torch.nn.Linear(1, 1),
        batches,
        None if validation_target is None else lambda: [(ONES, validation_target * ONES)],
        lambda network, batch: torch.nn.functional.mse_loss(network(batch[0]), batch[1]),
        LearningSchedule(epochs=80, patience=4, learning_rate=0.1),
        TrainOptions(**options),
        "line",
    )
    return network(torch.ones(1)).item(), len(epochs)


def test_it_stops_early_and_keeps_the_best_epoch():
    value, epochs = fit(4.0)
    assert value == pytest.approx(4, abs=0.15)
    assert epochs < 40


def test_without_validation_every_epoch_asked_for_runs():
    assert fit(None, epochs=7)[1] == 7


def test_a_seed_repeats_and_another_differs():
    assert fit(None, epochs=2, seed=1) == fit(None, epochs=2, seed=1) != fit(None, epochs=2, seed=2)


def test_progress_goes_to_standard_error(capsys):
    fit(4.0, epochs=2)
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "line" in printed.err and "2/2" in printed.err


def test_divergence_is_an_error_and_not_a_model():
    with pytest.raises(ToolwearError, match="diverged"):
        fit(None, target=np.nan, epochs=1)

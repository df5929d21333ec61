"""Training, loading and using a model."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from pydantic import PositiveFloat

from toolwear.api.arguments import checked
from toolwear.api.datasets import AnyPath, as_dataset
from toolwear.api.tables import Columns, columns_of
from toolwear.core.errors import ToolwearError
from toolwear.core.settings import checked_settings
from toolwear.core.vocabulary import Conditions
from toolwear.datasets.dataset import Dataset
from toolwear.life.remaining import RemainingLife
from toolwear.models.bundle import Bundle, load_bundle
from toolwear.models.prediction import remaining_lives
from toolwear.models.prediction_inputs import dataset_rows
from toolwear.scheduling.predictions import AdvisedPrediction, predict_inputs
from toolwear.scheduling.row_advice import Prices
from toolwear.training.options import TrainOptions

_NESTED = ("class_probabilities", "chip_probabilities", "drivers", "faults")
_COLUMNS = [name for name in AdvisedPrediction.__struct_fields__ if name not in _NESTED]


class Model:
    """A trained model, as `train` and `load_model` return it.

    Attributes
    ----------
    version : str
        Twelve characters that identify it, as in `toolwear models list`.
    card : ModelCard
        What it was trained on: `name`, `tools`, `channels`, `wear_limit_um`, `simulated` and more.
    tracker : Tracker or None
        The part that follows one tool segment by segment. None if training had neither wear nor ends.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._bundle = bundle
        self.version, self.card, self.tracker = bundle.version, bundle.card, bundle.tracker

    def __repr__(self) -> str:
        return f"<Model {self.version}: {self.card.model}, trained on {self.card.name}>"

    @checked
    def save(self, path: AnyPath) -> Path:
        """Write the model as one bundle, and return the file's path. A folder gets `model.toolwear`.

        Raises
        ------
        ToolwearError
            If the file cannot be written, or is there already and is not a model. It then stays as it was.
        """
        return self._bundle.save(Path(path).expanduser())

    @checked
    def predict(
        self,
        *inputs: Dataset | AnyPath,
        conditions: Mapping[str, float | str] | None = None,
        rate_hz: PositiveFloat | None = None,
        late_cost_lives: float | None = None,
        check_cost_lives: float | None = None,
    ) -> Columns:
        """Estimate wear and advise, as `toolwear predict` does. Labels are never read.

        Parameters
        ----------
        *inputs : Dataset, str or path
            Data sets, in which each tool is followed row by row as it would be live. Or recordings, or
            folders of them, whose windows are each judged alone.
        conditions : dict, optional
            The cutting conditions of recordings, such as `{"spindle_rpm": 2400}`.
        rate_hz : float, optional
            The sample rate of recordings that state none. The default is that of the training files.
        late_cost_lives : float, optional
            What a late change costs, in new tools. The default is the schedule's, which is 2.
        check_cost_lives : float, optional
            What a check costs, in new tools. Without it, none is advised.

        Returns
        -------
        dict of lists
            A table with a row for each row or window. `wear_um`, `wear_low_um` and `wear_high_um` are the
            flank wear in micrometres with its 90% interval. A recording that cannot be read still gets
            its row, with the flag `unreadable` and the cause in `problem`. Real rows get the flag
            `simulated_model` from a model that was trained on simulated data. A data set's rows also get
            `remaining_min`, `remaining_low_min` and `remaining_high_min`, and as `advice` one of "keep",
            "check" and "change".

        Raises
        ------
        ToolwearError
            If an input is missing, a data set is bad, or the model can use none of its channels.
        """
        given = [one if isinstance(one, Dataset) else Path(one).expanduser() for one in inputs]
        if missing := [str(one) for one in given if isinstance(one, Path) and not one.exists()]:
            raise ToolwearError(f"No such file or folder: {', '.join(missing)}.")
        stated = checked_settings("conditions", conditions or {}, Conditions)
        lines = predict_inputs(
            self._bundle, given, stated, Prices.of(late_cost_lives, check_cost_lives), rate_hz
        )
        return columns_of(map(msgspec.structs.asdict, lines), _COLUMNS)

    @checked
    def remaining_life(
        self, dataset: Dataset | AnyPath, *, limit_um: PositiveFloat | None = None
    ) -> dict[str, RemainingLife]:
        """Forecast how much longer each tool can cut after its last row.

        Parameters
        ----------
        dataset : Dataset, str or path
            Each tool's rows so far. Labels are never read.
        limit_um : float, optional
            The wear limit in micrometres. The default is the data set's, or else the model's. A model
            that learnt from `ended` alone needs none, and forecasts the time until such an end.

        Returns
        -------
        dict of RemainingLife
            By tool. `median_min` is the remaining cutting time in minutes, and `low_min` and `high_min`
            bound its 90% interval. The tool is taken to go on cutting as it has lately.

        Raises
        ------
        ToolwearError
            If the model has no tracker or does not fit the data set, if it was trained on simulated data
            and the data set is real, or if no wear limit is known.
        """
        dataset = as_dataset(dataset)
        if self.card.simulated and not dataset.simulated:
            raise ToolwearError(
                f"This model was trained on simulated data, so it cannot forecast for {dataset.name}."
            )
        limit_um = limit_um or dataset.wear_limit_um or self.card.wear_limit_um
        if self.tracker and not (limit_um or self.tracker.knows_its_end):
            raise ToolwearError("No wear limit is known. Give it in micrometres as limit_um.")
        return remaining_lives(self._bundle, dataset_rows(self._bundle, dataset), limit_um)


@checked
def train(
    dataset: Dataset | AnyPath,
    *,
    model: str | None = None,
    epochs: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Train a model on all of a data set's tools, as `toolwear train` does.

    Parameters
    ----------
    dataset : Dataset, str or path
        The labelled rows to learn from.
    model : str, optional
        One part alone: "tracker", "mm-dl", "compact-cnn" or "paper-cnn". The default is every part that
        the data allows. Networks need the `train` extra.
    epochs : int, optional
        The most epochs for each network. The default is the network's own.
    seed : int
        The same seed gives the same model.
    progress : bool
        Whether to show progress bars on standard error.

    Returns
    -------
    Model
        It is only in memory until you `save` it.

    Raises
    ------
    ToolwearError
        If the data set has nothing that this model can learn from, or an argument is out of range.
    """
    from toolwear.training import fit

    return Model(fit.train(as_dataset(dataset), TrainOptions(model, epochs, seed, progress)))


@checked
def load_model(path: AnyPath) -> Model:
    """Load a model from its bundle. This needs no torch, and runs no code from the file.

    Parameters
    ----------
    path : str or path
        A file that `toolwear train` or `Model.save` wrote, or a folder that holds `model.toolwear`.

    Returns
    -------
    Model

    Raises
    ------
    ToolwearError
        If the file is missing, damaged, over 256 MiB, or made by a later release of toolwear.
    """
    return Model(load_bundle(Path(path).expanduser()))

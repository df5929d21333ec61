"""Loading a data set."""

from collections.abc import Sequence, Set
from os import PathLike
from pathlib import Path

from toolwear.api.arguments import checked
from toolwear.datasets import dataset as datasets
from toolwear.datasets.dataset import Dataset

AnyPath = str | PathLike[str]
Names = str | Sequence[str] | Set[str]


@checked
def load_dataset(path: AnyPath, *, exclude: Names = (), without_channels: Names = ()) -> Dataset:
    """Load a data set's settings and rows. No recording is opened yet.

    Parameters
    ----------
    path : str or path
        The folder that holds `dataset.toml` and `cuts.csv`.
    exclude : str or collection of str
        Tools to leave out, such as those that are to test a model.
    without_channels : str or collection of str
        Channels to leave out, as if they had not been recorded.

    Returns
    -------
    Dataset
        It has `name`, `wear_limit_um` (micrometres), `channels` and `rows`. A row has the columns of
        `cuts.csv` as attributes. `by_tool()` groups the rows, and `subset(rows)` keeps some of them.

    Raises
    ------
    ToolwearError
        If a file is missing or a row is bad, with the line and the remedy. Also if a tool or a channel to
        leave out is not in the data set, or no tool is left.
    """
    tools, channels = ([names] if isinstance(names, str) else names for names in (exclude, without_channels))
    return datasets.load_dataset(Path(path).expanduser()).without(tools).without_channels(channels)


def as_dataset(given: Dataset | AnyPath) -> Dataset:
    return given if isinstance(given, Dataset) else load_dataset(given)

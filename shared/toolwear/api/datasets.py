"""Loading a data set."""

from collections.abc import Sequence, Set
from os import PathLike
from pathlib import Path

from toolwear.api.arguments import checked
from toolwear.datasets import dataset as datasets
from toolwear.datasets.dataset import Dataset

AnyPath = str | PathLike[str]


@checked
def load_dataset(path: AnyPath, *, exclude: str | Sequence[str] | Set[str] = ()) -> Dataset:
    """Load a data set's settings and rows. No recording is opened yet.

    Parameters
    ----------
    path : str or path
        The folder that holds `dataset.toml` and `cuts.csv`.
    exclude : str or collection of str
        Tools to leave out, such as those that are to test a model.

    Returns
    -------
    Dataset
        It has `name`, `wear_limit_um` (micrometres), `channels` and `rows`. A row has the columns of
        `cuts.csv` as attributes. `by_tool()` groups the rows, and `subset(rows)` keeps some of them.

    Raises
    ------
    ToolwearError
        If a file is missing or a row is bad, with the line and the remedy. Also if `exclude` names a tool
        that the data set lacks, or leaves none.
    """
    excluded = [exclude] if isinstance(exclude, str) else exclude
    return datasets.load_dataset(Path(path).expanduser()).without(excluded)


def as_dataset(given: Dataset | AnyPath) -> Dataset:
    return given if isinstance(given, Dataset) else load_dataset(given)

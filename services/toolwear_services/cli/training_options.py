"""Options that `train`, `predict` and `evaluate` share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from toolwear.core.errors import ToolwearError
from toolwear.core.vocabulary import STREAMS
from toolwear.training.networks import model_names, network_for

if TYPE_CHECKING:
    from msgspec import Struct

    from toolwear.datasets.dataset import Dataset

Settings = TypeVar("Settings", bound="Struct")

_DEFAULTS = ", ".join(f"{network_for(stream).name} for {stream}" for stream in STREAMS)
_OPTIONS = (
    click.argument("folder", metavar="DATASET", type=click.Path(path_type=Path)),
    click.option(
        "--model",
        type=click.Choice(model_names(), case_sensitive=False),
        help=f"Train only this part. Without it: {_DEFAULTS}, and the tracker, as far as the data allows.",
    ),
    click.option("--epochs", type=click.IntRange(min=1), help="The most epochs for each network."),
    click.option(
        "--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same model."
    ),
    click.option(
        "--exclude", "excluded", metavar="TOOL", multiple=True, help="Leave this tool out. Repeatable."
    ),
    click.option(
        "--set",
        "settings",
        metavar="NAME=VALUE",
        multiple=True,
        help="A setting of the sensor network, such as width=64.",
    ),
)


def training_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def load_without(folder: Path, excluded: Sequence[str]) -> "Dataset":
    from toolwear.datasets.dataset import load_dataset

    dataset = load_dataset(folder)
    tools = dict.fromkeys(row.tool for row in dataset.rows)
    if unknown := [tool for tool in excluded if tool not in tools]:
        raise ToolwearError(f"{dataset.name} has no tool {unknown[0]!r}. Its tools: {', '.join(tools)}.")
    if tools.keys() <= set(excluded):
        raise ToolwearError("--exclude names every tool. Leave at least one in.")
    return dataset.subset([row for row in dataset.rows if row.tool not in excluded])


def parse_settings(option: str, settings: Sequence[str], kind: type[Settings]) -> Settings:
    """`NAME=VALUE` texts as a struct."""
    import msgspec

    values = {
        name.strip().lower(): value.strip() for name, _, value in (one.partition("=") for one in settings)
    }
    remedy = f"Write NAME=VALUE with one of: {', '.join(kind.__struct_fields__)}."
    if unknown := [name for name in values if name not in kind.__struct_fields__]:
        raise ToolwearError(f"{option}: there is no {unknown[0]!r}. {remedy}")
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ToolwearError(f"{option}: {error}. {remedy}") from error

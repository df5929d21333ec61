"""Options that `train`, `predict`, `evaluate` and `backtest` share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from toolwear.core.vocabulary import STREAMS
from toolwear.training.networks import model_names, network_for

if TYPE_CHECKING:
    from msgspec import Struct


Settings = TypeVar("Settings", bound="Struct")

without_channel_option = click.option(
    "--without-channel",
    "excluded_channels",
    metavar="CHANNEL",
    multiple=True,
    help="Leave this channel out, as if it had not been recorded. Repeatable.",
)
hold_out_option = click.option(
    "--hold-out",
    type=click.Choice(["tools", "machines"]),
    default="tools",
    help="Hold out whole tools, which is the default, or whole machines.",
)
late_cost_option = click.option(
    "--late-cost",
    metavar="TOOLS",
    type=click.FloatRange(0, 1e6, min_open=True),
    help="What a late change costs, in new tools. Default: the schedule's.",
)
check_cost_option = click.option(
    "--check-cost",
    metavar="TOOLS",
    type=click.FloatRange(0, 1e6),
    help="What a check costs, in new tools, such as 0.05. Without it, none is advised.",
)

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
    without_channel_option,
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


def parse_settings(option: str, settings: Sequence[str], kind: type[Settings]) -> Settings:
    """`NAME=VALUE` texts as a struct."""
    from toolwear.core.settings import checked_settings

    values = {
        name.strip().lower(): value.strip() for name, _, value in (one.partition("=") for one in settings)
    }
    return checked_settings(option, values, kind)

"""What the commands that export, retrain and assign models share."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolwear_services.cli.options import plant_argument
from toolwear_services.cli.register_access import author_option, open_register

if TYPE_CHECKING:
    from toolwear.store.models import Target

Command = Callable[..., Any]


def target_options(function: Command) -> Command:
    by_type = click.option(
        "--tool-type", "tool_types", metavar="NAME", multiple=True, help="May be repeated."
    )
    by_machine = click.option("--machine", "machines", metavar="NAME", multiple=True, help="May be repeated.")
    return by_type(by_machine(function))


def targets_of(machines: Sequence[str], tool_types: Sequence[str], required: bool = False) -> "list[Target]":
    from toolwear.store.models import Target

    if required and not (machines or tool_types):
        raise click.UsageError("Name a --machine or a --tool-type.")
    return [Target("machine", name) for name in machines] + [Target("tool_type", name) for name in tool_types]


def registry_action(act: Callable[..., Iterable[str]]) -> Command:
    """Gives a command PLANT and --by, calls it with the registry, and prints the lines that it gives."""

    @plant_argument
    @author_option
    @wraps(act)
    def command(plant_file: Path, author: str, **given: Any) -> None:
        from toolwear.shop.learning.registry import Registry

        for line in act(Registry(*open_register(plant_file), author), **given):
            click.echo(line)

    return command

"""`toolwear dataset`."""

import dataclasses
import json
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from toolwear.core.vocabulary import WEAR_CLASSES, WearClass
from toolwear_services.cli.options import json_option, plant_argument
from toolwear_services.cli.register_access import open_register
from toolwear_services.cli.registry_access import target_options, targets_of

_MOST_SHOWN = 30


@click.group()
def command() -> None:
    """Import, check and export data sets."""


def _classes(_context: click.Context, _option: click.Parameter, pairs: Sequence[str]) -> dict[str, WearClass]:
    classes = {}
    for pair in pairs:
        folder, _, name = pair.rpartition("=")
        if not folder or name.lower() not in WEAR_CLASSES:
            raise click.BadParameter(
                f"{pair!r} is not FOLDER=CLASS, with a class of {', '.join(WEAR_CLASSES)}."
            )
        classes[folder] = WEAR_CLASSES[WEAR_CLASSES.index(name.lower())]
    return classes


@command.command("import")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--wear-limit-um",
    type=click.FloatRange(1, 20_000),
    help="The flank wear that ends a life. Default: 400 for NASA, 150 for PHM 2010.",
)
@click.option(
    "--class",
    "classes",
    multiple=True,
    metavar="FOLDER=CLASS",
    callback=_classes,
    help="The wear class of a folder whose name does not show it. May be repeated.",
)
def import_(source: Path, out: Path, wear_limit_um: float | None, classes: dict[str, WearClass]) -> None:
    """Make a data set in OUT from a publisher's layout.

    SOURCE is NASA's mill.mat, PHM 2010's raw folders, or sound files in a folder for each class.
    PHM 2010's files and sound files stay where they are, and the data set points to them.
    """
    from toolwear.datasets.checking import summary_of
    from toolwear.datasets.importing import import_dataset

    click.echo(summary_of(import_dataset(source, out, wear_limit_um, classes)))


@command.command()
@click.argument("path", metavar="DATASET", type=click.Path(path_type=Path))
@json_option
def check(path: Path, as_json: bool) -> None:
    """List what is wrong with a data set. Exits with 1 if there are errors."""
    from toolwear.core.progress import counted
    from toolwear.datasets.checking import check_dataset

    report = check_dataset(path, partial(counted, "reading"))
    if as_json:
        click.echo(json.dumps(dataclasses.asdict(report)))
    else:
        click.echo(report.summary)
        for kind, findings in (("error", report.errors), ("warning", report.warnings)):
            for finding in findings[:_MOST_SHOWN]:
                click.echo(f"{kind}: {finding}")
            if len(findings) > _MOST_SHOWN:
                click.echo(f"{kind}: {len(findings) - _MOST_SHOWN:,} more; --json lists them all.")
        if not report.errors:
            click.echo("No errors.")
    sys.exit(1 if report.errors else 0)


@command.command()
@plant_argument
@click.argument("out", type=click.Path(path_type=Path))
@target_options
def export(plant_file: Path, out: Path, machines: Sequence[str], tool_types: Sequence[str]) -> None:
    """Make a data set in OUT from the plant's tools with a label, a verdict or a reason for their end."""
    from toolwear.datasets.checking import summary_of
    from toolwear.shop.learning.export import export_dataset

    exported = export_dataset(*open_register(plant_file), out, targets_of(machines, tool_types))
    click.echo("\n".join([summary_of(exported.dataset), *exported.notes]))
    if any(out.rglob("*.wav")):
        click.echo(
            "The data set contains raw sound, which may include speech. This copy stays until you delete it."
        )


@command.command()
@click.argument("path", metavar="RECORDING", type=click.Path(path_type=Path))
def columns(path: Path) -> None:
    """List a recording's columns, as `column` in dataset.toml names or counts them."""
    from toolwear.files.recordings import describe_recording

    for position, column in enumerate(describe_recording(path), 1):
        rate = f"{column.rate_hz:g} Hz" if column.rate_hz else "rate not stated"
        facts = (column.name and repr(column.name), column.unit, "not a signal" if column.is_axis else rate)
        click.echo(f"{position:3}  {', '.join(filter(None, facts))}")

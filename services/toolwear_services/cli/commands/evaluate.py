"""`toolwear evaluate`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear.core.errors import ToolwearError
from toolwear_services.cli.options import json_option
from toolwear_services.cli.training_options import hold_out_option, parse_settings, training_options

if TYPE_CHECKING:
    from toolwear.evaluation.held_out import HoldOut
    from toolwear.evaluation.results import Evaluation

_WITH_XGBOOST = ["all", "models", "models-by-conditions"]
_STUDIES = [
    *_WITH_XGBOOST,
    "models-by-sensors",
    "sensors",
    "missing",
    "conditions",
    "random-split",
    "paper-protocol",
]


@click.command()
@training_options
@hold_out_option
@json_option
@click.option(
    "--report",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write an HTML report with plots.",
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    help="The number of folds. By default one for each tool, or 5 with sound or more than 20 tools.",
)
@click.option(
    "--study",
    "studies",
    type=click.Choice(_STUDIES),
    multiple=True,
    help="Also run a study of the two papers. Repeatable.",
)
def command(
    folder: Path,
    model: str | None,
    epochs: int | None,
    seed: int,
    excluded: tuple[str, ...],
    excluded_channels: tuple[str, ...],
    settings: tuple[str, ...],
    hold_out: "HoldOut",
    as_json: bool,
    report: Path | None,
    folds: int | None,
    studies: tuple[str, ...],
) -> None:
    """Measure accuracy on held-out tools, beside the baselines.

    A model is trained for each fold, exactly as `train` would, and tested on the tools that were held out.
    """
    import msgspec

    from toolwear.datasets.dataset import load_dataset
    from toolwear.evaluation.evaluate import evaluate
    from toolwear.training.options import TrainOptions
    from toolwear.training.sensor_recipe import SensorRecipe

    options = TrainOptions(model, epochs, seed, sensor_recipe=parse_settings("--set", settings, SensorRecipe))
    dataset = load_dataset(folder).without(excluded).without_channels(excluded_channels)
    if set(_WITH_XGBOOST) & set(studies) and not find_spec("xgboost"):
        raise ToolwearError("The study of models needs XGBoost: pip install '.[studies]' in the checkout.")
    if report and not report.parent.is_dir():
        raise ToolwearError(f"Cannot write the report: there is no folder {report.parent}.")
    found = evaluate(dataset, options, folds, studies, hold_out)
    if as_json:
        click.echo(msgspec.json.encode(found))
    else:
        _print(found)
    if report:
        from toolwear.evaluation.report import report_html

        try:
            report.write_text(report_html(found), encoding="utf-8")
        except OSError as error:
            raise ToolwearError(f"Cannot write the report to {report}: {error.strerror}.") from error
        click.echo(f"Wrote {report}", err=True)


def _print(found: "Evaluation") -> None:
    from toolwear.evaluation.tables import tables_of
    from toolwear_services.cli.terminal import plain_console, table

    console = plain_console()
    console.print(f"{found.dataset}: {found.model}; {found.protocol}, {found.tools} tools", style="bold")
    for text in tables_of(found):
        console.print(f"\n{text.title}", style="bold")
        if text.caption:
            console.print(text.caption)
        if text.lines:
            figures = table(text.headings, text.lines)
            for column in figures.columns[1:]:
                column.justify = "right"
            console.print(figures)
    console.print()
    for note in found.notes:
        console.print(f"- {note}")

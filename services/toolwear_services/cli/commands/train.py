"""`toolwear train`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear.core.errors import ToolwearError
from toolwear_services.cli.training_options import parse_settings, training_options

if TYPE_CHECKING:
    from toolwear.datasets.dataset import Dataset
    from toolwear.life.tracker import Tracker
    from toolwear.training.options import Split

_FIGURES = {
    "network_rmse_um": "Wear error of the network alone (RMSE) on validation rows: {:.0f} um",
    "network_wear_share": "Share of the network in that wear, beside its linear paths: {:.0%}",
    "chip_accuracy": "Chip form accuracy on validation rows: {:.0%}",
    "class_accuracy": "Wear class accuracy on validation rows: {:.0%}",
    "paper_split_class_accuracy": "Wear class accuracy by the paper's split (no tool held out): {:.0%}",
}


@click.command()
@training_options
@click.option(
    "--out",
    metavar="MODEL",
    required=True,
    type=click.Path(path_type=Path),
    help="The file to write, or its folder.",
)
@click.option(
    "--split",
    type=click.Choice(["tools", "paper"]),
    default="tools",
    help="Validate on whole tools, or split sound clips 80/10/10 at random as the sound paper does.",
)
@click.option("--rpm", type=float, help="Train on this spindle speed alone, as the sound paper does.")
def command(
    folder: Path,
    model: str | None,
    epochs: int | None,
    seed: int,
    excluded: tuple[str, ...],
    excluded_channels: tuple[str, ...],
    settings: tuple[str, ...],
    out: Path,
    split: "Split",
    rpm: float | None,
) -> None:
    """Train a model on a data set.

    Sound recordings and sensor recordings each train a network. Measured wear, or the ends of the tools'
    lives alone, train the tracker. It combines cutting time, signal trends and the networks' inferences.
    """
    from toolwear.datasets.dataset import load_dataset
    from toolwear.models.bundle import check_destination
    from toolwear.training.fit import train_on
    from toolwear.training.options import TrainOptions
    from toolwear.training.rows import rows_of
    from toolwear.training.sensor_recipe import SensorRecipe

    options = TrainOptions(
        model, epochs, seed, split=split, sensor_recipe=parse_settings("--set", settings, SensorRecipe)
    )
    dataset = load_dataset(folder).without(excluded).without_channels(excluded_channels)
    if rpm is not None:
        dataset = dataset.subset(row for row in dataset.rows if row.conditions.spindle_rpm == rpm)
        if not dataset.rows:
            raise ToolwearError(f"No row of {dataset.name} has a spindle_rpm of {rpm:g}.")
    check_destination(out)
    rows = rows_of(dataset)
    bundle = train_on(dataset, rows, options)
    file = bundle.save(out)

    for row in rows:
        if row.problem:
            click.echo(f"A recording was left out of training: {row.problem}", err=True)
    card = bundle.card
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:.2f} MB), version {bundle.version}")
    origin = "simulated " if card.simulated else ""
    tools = f"{len(card.tools)} {origin}{'tool' if len(card.tools) == 1 else 'tools'}"
    click.echo(
        f"{card.model}, from {card.rows} {'row' if card.rows == 1 else 'rows'} of {tools} in {card.name}"
    )
    if bundle.tracker:
        for note in _tracker_notes(bundle.tracker, dataset):
            click.echo(note)
    for name, value in card.figures.items():
        click.echo(_FIGURES[name].format(value))
    click.echo("`toolwear evaluate` gives the figures on held-out tools, beside the baselines.")


def _tracker_notes(tracker: "Tracker", dataset: "Dataset") -> Iterator[str]:
    from toolwear.core.register import END_OF_LIFE_REASONS

    if ends := [row.ended for row in dataset.rows if row.ended]:
        worn_out = sum(reason in END_OF_LIFE_REASONS for reason in ends)
        earlier = len(ends) - worn_out
        yield f"Tools that broke or were worn out: {worn_out}. Tools that came out earlier: {earlier}."
        if not worn_out and not tracker.is_calibrated:
            yield "No tool was worn out, so the tools may last much longer than the model says."
    if not tracker.is_calibrated:
        yield "Too few tools were measured to give micrometres. The model gives remaining life and advice."
    elif tracker.limit_um is None:
        yield "The data set has no wear_limit_um. The model advises only on a data set that has one."

from functools import partial
from pathlib import Path

import click

from toolwear.core.vocabulary import STREAMS, Stream


@click.command("simulate")
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--kind",
    type=click.Choice(STREAMS),
    default="sensors",
    show_default=True,
    help="sound: 10 s WAVs in four classes. sensors: five modalities, wear and chip form.",
)
@click.option(
    "--tools",
    type=click.IntRange(1, 10_000),
    default=12,
    show_default=True,
    help="The number of tools to simulate, each on a machine of its own.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The same seed gives the same files."
)
def command(out: Path, kind: Stream, tools: int, seed: int) -> None:
    """Write a labelled, simulated data set into the new folder OUT."""
    from toolwear.core.progress import counted
    from toolwear.simulation.datasets import write_simulated

    dataset = write_simulated(out, kind, tools, seed, partial(counted, "simulating tools"))
    click.echo(f"Wrote {len(dataset.rows)} simulated recordings of {tools} tool{'s' * (tools > 1)} to {out}")

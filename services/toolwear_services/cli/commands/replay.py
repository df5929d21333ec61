from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@click.argument("folder", metavar="DATASET", type=click.Path(path_type=Path))
@plant_argument
@click.option("--machine", help="The plant file's machine to play as. Not needed if there is only one.")
@click.option("--tool", "tools", multiple=True, help="Play only this tool. May be repeated.")
@click.option("--embedded", is_flag=True, help="Run the agent and the planner service here, without Kafka.")
@click.option(
    "--measure",
    "measurements",
    type=click.IntRange(1, 1000),
    help="With --embedded: enter this many of each tool's wear labels as measurements.",
)
def command(
    folder: Path,
    plant_file: Path,
    machine: str | None,
    tools: tuple[str, ...],
    embedded: bool,
    measurements: int | None,
) -> None:
    """Play a data set's recordings through a gateway, as a machine.

    With --embedded, its `gauge_um`, `verdict` and `ended` also become entries in the register.
    """
    import sys
    from contextlib import ExitStack
    from datetime import UTC, datetime

    from toolwear.core.progress import progress_bar
    from toolwear.datasets.dataset import load_dataset
    from toolwear.messages.sink import Sink
    from toolwear.plant.file import load_plant
    from toolwear.shop.learning.replayed_entries import enter_replayed, has_entries
    from toolwear.shop.register.actions import Register
    from toolwear_services.cli.service import service
    from toolwear_services.gateway.replay import replay, rows_to_replay

    plant, dataset = load_plant(plant_file), load_dataset(folder)
    if machine is None and len(plant.machines) != 1:
        raise click.UsageError(f"{plant_file} has {len(plant.machines)} machines. Name one with --machine.")
    if measurements and not embedded:
        raise click.UsageError("--measure needs --embedded.")
    name = plant.machine(machine or plant.machines[0].name).name
    chosen = dataset.subset(rows_to_replay(dataset, tools))
    rows, entered = len(chosen.rows), False
    with service() as stop, ExitStack() as stack:
        sink: Sink
        if embedded:
            from toolwear_services.cli.embedded import make_processor, open_database

            database = open_database(plant)
            sink = make_processor(plant, database)
        else:
            from toolwear_services.gateway.kafka_sink import KafkaSink

            sink = stack.enter_context(KafkaSink(plant.kafka))
            sink.deliver([])  # fails at once where there is no broker
        with progress_bar("playing", rows, sys.stderr.isatty()) as advance:
            played = replay(dataset, plant, name, sink, tools, stop, lambda: advance(""))
        if embedded:
            from toolwear_services.planner.service import Planner

            planner = Planner(plant, database)
            planner.cycle(datetime.now(UTC))
            if entered := played.rows == rows and bool(measurements or has_entries(chosen.rows)):
                register = Register(plant, database, "replay")
                for own in chosen.by_tool().values():
                    enter_replayed(register, name, own, measurements or 0)
                planner.cycle(datetime.now(UTC))
    if has_entries(chosen.rows) and not entered:
        why = "the replay was stopped" if embedded else "that needs --embedded"
        click.echo(f"The data set's gauge_um, verdict and ended were not entered, because {why}.", err=True)
    unreadable = f" ({played.unreadable_rows} unreadable)" if played.unreadable_rows else ""
    click.echo(f"Played {played.rows} of {rows} rows{unreadable} as {name}, in {played.windows} windows.")

from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@plant_argument
@click.option("--machine", "machines", multiple=True, help="Serve only this machine. May be repeated.")
def command(plant_file: Path, machines: tuple[str, ...]) -> None:
    """Read sensors and controllers, and send their data to Kafka."""
    from toolwear.core.errors import ToolwearError
    from toolwear.plant.file import load_plant
    from toolwear_services.cli.service import service
    from toolwear_services.gateway.kafka_sink import KafkaSink
    from toolwear_services.gateway.service import connected_machines, run_gateway

    plant = load_plant(plant_file)
    if not any(machine.sources or machine.controller for machine in connected_machines(plant, machines)):
        which = ", ".join(machines) or "any machine"
        raise ToolwearError(f"{plant_file} has no [[machines.sources]] or [machines.controller] for {which}.")
    with service() as stop, KafkaSink(plant.kafka) as sink:
        run_gateway(plant, sink, stop, machines, sink_now_s=sink.now_s)

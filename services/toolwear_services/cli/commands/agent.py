from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@plant_argument
def command(plant_file: Path) -> None:
    """Read windows from Kafka, run the models and store the results.

    Start one agent for each core; they share the partitions. TOOLWEAR_DATABASE_URL names the database.
    """
    import os
    import socket

    from toolwear.core.retrying import retry_until_available
    from toolwear.plant.file import load_plant
    from toolwear.plant.servers import require_database_url
    from toolwear_services.agents.worker import run_agent
    from toolwear_services.cli.embedded import make_processor, open_database
    from toolwear_services.cli.service import service

    plant = load_plant(plant_file)
    require_database_url()
    with service() as stop:
        database = retry_until_available(lambda: open_database(plant), stop)
        name = f"{socket.gethostname()}:{os.getpid()}"
        run_agent(plant.kafka, make_processor(plant, database, name), stop)

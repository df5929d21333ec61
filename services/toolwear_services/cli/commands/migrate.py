from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@plant_argument
def command(plant_file: Path) -> None:
    """Create or upgrade the database's schema.

    Waits for the database. Also makes the role toolwear_agent, _planner, _console or _grafana for each
    TOOLWEAR_<SERVICE>_DATABASE_PASSWORD that is set.
    """
    import os

    from toolwear.core.retrying import retry_until_available
    from toolwear.plant.file import load_plant
    from toolwear.store.roles import SERVICES, ensure_roles
    from toolwear_services.cli.demo.fleet import refuse_demo_database
    from toolwear_services.cli.embedded import open_database
    from toolwear_services.cli.service import service

    plant = load_plant(plant_file)
    with service() as stop:
        database = retry_until_available(lambda: open_database(plant), stop)
        refuse_demo_database(plant, database)
        given = {name: os.environ.get(f"TOOLWEAR_{name.upper()}_DATABASE_PASSWORD") for name in SERVICES}
        with database.write(lock="migration") as connection:
            ensure_roles(connection, {name: password for name, password in given.items() if password})
        click.echo("The database is up to date.")

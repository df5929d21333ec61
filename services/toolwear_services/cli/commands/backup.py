from contextlib import closing
from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@plant_argument
@click.argument("target", metavar="FILE", type=click.Path(path_type=Path))
def command(plant_file: Path, target: Path) -> None:
    """Copy the embedded database, even while it is in use."""
    from toolwear.plant.file import load_plant
    from toolwear.store.backup import back_up
    from toolwear.store.database import Database

    with closing(Database(load_plant(plant_file).database_url)) as database:
        if not database.has_schema():
            raise click.ClickException("This plant has stored nothing yet.")
        back_up(database, target)
    click.echo(f"Wrote {target}.")

from pathlib import Path

import click

from toolwear_services.cli.options import plant_argument


@click.command()
@plant_argument
@click.argument("backup", metavar="FILE", type=click.Path(path_type=Path))
def command(plant_file: Path, backup: Path) -> None:
    """Replace the embedded database with a backup.

    Stop toolwear first. The previous database is kept beside the restored one.
    """
    from toolwear.plant.file import load_plant
    from toolwear.store.backup import restore

    aside = restore(load_plant(plant_file).database_url, backup)
    click.echo(f"Restored {backup}." + (f" The previous database is in {aside}." if aside else ""))

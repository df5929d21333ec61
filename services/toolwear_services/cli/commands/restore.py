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
    from toolwear.store.backup import last_heard, restore
    from toolwear_services.gateway.processed_files import take_again

    plant = load_plant(plant_file)
    aside = restore(plant.database_url, backup)
    # A spool is delivered in order, so the backup holds every file that was taken before a heartbeat in it.
    heard = last_heard(plant.database_url)
    for machine in plant.machines:
        take_again(plant, machine.name, heard[machine.name].timestamp() if machine.name in heard else 0.0)
    click.echo(f"Restored {backup}." + (f" The previous database is in {aside}." if aside else ""))

import time
from pathlib import Path

import click

_STALE_AFTER_S = 30


@click.command()
@click.argument(
    "liveness_file", metavar="PULSE_FILE", envvar="TOOLWEAR_PULSE_FILE", type=click.Path(path_type=Path)
)
def command(liveness_file: Path) -> None:
    """Check that a service is running and not stuck.

    A service touches the file named by TOOLWEAR_PULSE_FILE while its loops make progress.
    """
    if not liveness_file.exists():
        raise click.ClickException(f"No service has touched {liveness_file} yet.")
    if (age_s := time.time() - liveness_file.stat().st_mtime) > _STALE_AFTER_S:
        raise click.ClickException(f"The service is stuck or has ended. It was last alive {age_s:.0f} s ago.")
    click.echo("healthy")

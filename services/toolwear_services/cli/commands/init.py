from pathlib import Path

import click


@click.command()
@click.argument("path", default="plant.toml", type=click.Path(path_type=Path))
def command(path: Path) -> None:
    """Write a commented plant file to start from.

    PATH is a .toml file, or a folder for plant.toml. An existing file is never overwritten.
    """
    from importlib.resources import files

    from toolwear.core.errors import ToolwearError

    if path.is_dir() or not path.suffix:
        path /= "plant.toml"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(files("toolwear_services.cli").joinpath("first_plant.toml").read_bytes())
    except FileExistsError as error:
        raise ToolwearError(
            f"{error.filename} already exists, and was not changed. Give another path."
        ) from error
    except OSError as error:
        raise ToolwearError(f"Cannot write {path}: {error.strerror}. Give another path.") from error
    click.echo(f"Wrote {path}, with one simulated machine. Check it: toolwear doctor {path}")
    click.echo("To connect your own machine, see its comments and docs/connecting/first-machine.md.")

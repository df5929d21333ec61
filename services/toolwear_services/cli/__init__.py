"""The `toolwear` command. Command modules import the rest only when they run, to keep `--help` quick."""

import importlib
import io
import pkgutil
import sys
from typing import Any

import click

from toolwear.core.errors import ToolwearError
from toolwear.core.extras import needing_train_extra
from toolwear_services.cli import commands
from toolwear_services.cli.tuning import tune_process


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def main(self, *arguments: Any, **options: Any) -> Any:
        # A name that the output's encoding lacks is escaped. JSON and CSV are written as bytes.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        tune_process()
        try:
            with needing_train_extra():
                return super().invoke(ctx)
        except ToolwearError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="toolwear")
def main() -> None:
    """Tells a machine shop which milling tool to change, and when."""

"""Applying the Alembic revisions that ship in the wheel."""

from importlib.resources import files

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from toolwear.core.errors import ToolwearError


def is_current(connection: Connection) -> bool:
    scripts = ScriptDirectory.from_config(_config(connection))
    applied = set(MigrationContext.configure(connection).get_current_heads())
    if not applied <= {script.revision for script in scripts.walk_revisions()}:
        raise ToolwearError(
            "A later release of toolwear has upgraded this database. Upgrade toolwear here too."
        )
    return applied == set(scripts.get_heads())


def upgrade(connection: Connection, revision: str = "heads") -> None:
    command.upgrade(_config(connection), revision)


def _config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(files("toolwear_migrations")).replace("%", "%%"))
    return config

"""A test's database as one service of a fleet sees it."""

from contextlib import closing, nullcontext

from toolwear.store.database import Database
from toolwear.store.roles import ensure_roles


def as_role(database, service):
    """Use it in a `with`. SQLite has no roles."""
    url = database._engine.url
    if url.get_backend_name() != "postgresql":
        return nullcontext(database)
    with database.write() as connection:
        ensure_roles(connection, {service: "its password"})
    url = url.set(username=f"toolwear_{service}", password="its password")
    return closing(Database(url.render_as_string(hide_password=False)))

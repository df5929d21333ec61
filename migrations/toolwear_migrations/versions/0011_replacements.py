"""A machine's replacements can be found without reading its heartbeats."""

import sqlalchemy as sa
from alembic import op

revision = "replacements"
down_revision = "identity"


def upgrade() -> None:
    only = sa.text("kind = 'replacement'")
    op.create_index(
        "ix_machine_events_replacements",
        "machine_events",
        ["machine", "time"],
        sqlite_where=only,
        postgresql_where=only,
    )

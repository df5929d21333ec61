"""How an edge looked to a person."""

import sqlalchemy as sa
from alembic import op

revision = "verdicts"
down_revision = "later_changes"


def upgrade() -> None:
    op.add_column("entries", sa.Column("verdict", sa.Text))

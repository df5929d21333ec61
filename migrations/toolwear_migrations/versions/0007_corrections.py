"""The corrections by which agents date the messages of a gateway whose clock is wrong."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import TIME

revision = "corrections"
down_revision = "dashboards"


def upgrade() -> None:
    op.create_table(
        "corrections",
        sa.Column("machine", sa.Text, primary_key=True),
        sa.Column("capture_id", sa.Text, primary_key=True),
        sa.Column("minute", sa.BigInteger, primary_key=True),
        sa.Column("add_s", sa.Double, nullable=False),
        sa.Column("lead_s", sa.Double, nullable=False),
        sa.Column("stored_at", TIME, nullable=False),
    )
    op.create_index("corrections_stored_at_idx", "corrections", ["stored_at"])

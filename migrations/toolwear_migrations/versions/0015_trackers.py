"""Each tool's last verdict, and when it was last looked at."""

import sqlalchemy as sa
from alembic import op

revision = "trackers"
down_revision = "checks"


def upgrade() -> None:
    op.add_column("conditions", sa.Column("verdict", sa.Text))
    op.add_column("conditions", sa.Column("looked_at_min", sa.Double))
    op.execute("UPDATE conditions SET looked_at_min = measured_at_min WHERE measured_at_min IS NOT NULL")

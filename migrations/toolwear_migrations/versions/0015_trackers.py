"""Each type's learnt tracker, and each tool's last verdict and when it was last looked at."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON, TIME

revision = "trackers"
down_revision = "checks"


def upgrade() -> None:
    op.add_column("conditions", sa.Column("verdict", sa.Text))
    op.add_column("conditions", sa.Column("looked_at_min", sa.Double))
    op.execute("UPDATE conditions SET looked_at_min = measured_at_min WHERE measured_at_min IS NOT NULL")
    op.add_column("folds", sa.Column("follows_type", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("folds", sa.Column("evidence", sa.Text, nullable=False, server_default=""))
    op.create_table(
        "type_trackers",
        sa.Column("tool_type", sa.Text, primary_key=True),
        sa.Column("lives", sa.Integer, nullable=False),
        sa.Column("new_life_min", JSON),
        sa.Column("evidence", sa.Text, nullable=False),
        sa.Column("tracker", sa.LargeBinary),
    )
    op.create_table(
        "learning_requests",
        sa.Column("tool_type", sa.Text, primary_key=True),
        sa.Column("since", TIME, nullable=False),
        sa.Column("token", sa.BigInteger, nullable=False),
    )

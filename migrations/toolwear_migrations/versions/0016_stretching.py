"""The risk that is accepted past a type's nominal life, and how far its recent lives let its tools cut."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON

revision = "stretching"
down_revision = "trackers"


def upgrade() -> None:
    op.add_column("tool_types", sa.Column("stretch_risk_percent", sa.Double))
    op.add_column("type_trackers", sa.Column("reach", JSON))

"""What followed from an entry, each life's last measurement, and the console's receipts."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON, TIME, on_timescale

revision = "identity"
down_revision = "watches"

# Readings that were given with a change are known at once. The planner service works out the others.
_AT_THE_END = """
UPDATE conditions SET measured_at_min = cutting_min,
    measured_um = (SELECT end_wear_um FROM lives WHERE id = life_id)
WHERE life_id IN (SELECT id FROM lives WHERE end_wear_um IS NOT NULL)"""
_ASSESSMENTS = """
INSERT INTO refolds SELECT life_id, :never, 0 FROM conditions
WHERE measured_um IS NULL AND life_id IN (SELECT life_id FROM entries WHERE kind = 'measure')
ON CONFLICT DO NOTHING"""
_ENDED_LIVES = """
CREATE OR REPLACE VIEW dashboards.ended_lives AS
SELECT machine, pocket, ended_at, tool, tool_type, end_reason, end_wear_um, cutting_min, wear_um, saved_min,
    saved_cost, measured_um, measured_at_min
FROM public.lives JOIN public.conditions ON life_id = id WHERE ended_at IS NOT NULL"""


def upgrade() -> None:
    op.add_column("entries", sa.Column("reopens", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("entries", sa.Column("outcome", sa.Text, nullable=False, server_default=""))
    op.add_column("conditions", sa.Column("measured_um", sa.Double))
    op.add_column("conditions", sa.Column("measured_at_min", sa.Double))
    op.execute(_AT_THE_END)
    op.execute(
        sa.text(_ASSESSMENTS).bindparams(sa.bindparam("never", datetime(9000, 1, 1, tzinfo=UTC), TIME))
    )
    op.create_table(
        "receipts",
        sa.Column("number", sa.Text, primary_key=True),
        sa.Column("made_at", TIME, nullable=False),
        sa.Column("content", JSON),
    )
    op.create_index("receipts_made_at_idx", "receipts", ["made_at"])
    if on_timescale():
        op.execute(_ENDED_LIVES)

"""What followed from an entry, each life's last measurement, and the console's receipts."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON, TIME, on_timescale

revision = "identity"
down_revision = "watches"

_LAST_MEASUREMENT = """
FROM entries e WHERE e.life_id = conditions.life_id AND e.wear_um IS NOT NULL AND e.undone_at IS NULL
ORDER BY e.time DESC, e.id DESC LIMIT 1"""
_AGE = """coalesce(
    (SELECT max(cutting_min) FROM wear_curve c WHERE c.life_id = e.life_id AND c.time < e.time),
    (SELECT told_age_min FROM lives WHERE lives.id = e.life_id), 0)"""
_MEASUREMENTS = f"""
UPDATE conditions
SET measured_um = (SELECT e.wear_um {_LAST_MEASUREMENT}),
    measured_at_min = (SELECT {_AGE} {_LAST_MEASUREMENT})
WHERE life_id IN (SELECT life_id FROM entries WHERE wear_um IS NOT NULL)"""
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
    op.execute(_MEASUREMENTS)
    op.create_table(
        "receipts",
        sa.Column("number", sa.Text, primary_key=True),
        sa.Column("made_at", TIME, nullable=False),
        sa.Column("content", JSON),
    )
    op.create_index("receipts_made_at_idx", "receipts", ["made_at"])
    if on_timescale():
        op.execute(_ENDED_LIVES)

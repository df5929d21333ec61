"""Checks in the schedule, and those that would settle a night."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import JSON, on_timescale

revision = "checks"
down_revision = "verdicts"


def upgrade() -> None:
    op.add_column("schedule", sa.Column("check_first", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("schedule", sa.Column("looked_at_min", sa.Double))
    op.add_column("nights", sa.Column("checks", JSON, nullable=False, server_default="[]"))
    op.add_column("nights", sa.Column("probability_if_good", sa.Double))
    if on_timescale():
        views = (Path(__file__).with_suffix("") / "views.sql").read_text("utf-8")
        op.get_bind().exec_driver_sql(views, execution_options={"no_parameters": True})

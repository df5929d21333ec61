"""Several changes of one pocket, what a change lacks, and the end of the plan's horizon."""

from pathlib import Path

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import TIME, on_timescale

revision = "later_changes"
down_revision = "replacements"


def upgrade() -> None:
    op.add_column("plan", sa.Column("until", TIME))
    op.add_column("schedule", sa.Column("earlier_changes", sa.Integer, nullable=False, server_default="0"))
    op.add_column("schedule", sa.Column("lacks", sa.Text, nullable=False, server_default=""))
    if on_timescale():
        views = (Path(__file__).with_suffix("") / "views.sql").read_text("utf-8")
        op.get_bind().exec_driver_sql(views, execution_options={"no_parameters": True})

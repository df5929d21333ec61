"""Machines and tool types that were renamed or retired."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import TIME, on_timescale

revision = "names"
down_revision = "corrections"


def upgrade() -> None:
    op.create_table(
        "former_names",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("renamed_to", sa.Text),
        sa.Column("entry_id", sa.BigInteger, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("since", TIME, nullable=False),
    )
    op.create_table(
        "renamed_rows",
        sa.Column("entry_id", sa.BigInteger, primary_key=True),
        sa.Column("place", sa.Text, primary_key=True),
        sa.Column("row_key", sa.Text, primary_key=True),
        sa.Column("before", sa.Text),
    )
    if on_timescale():
        # The views of tools, changes and gateways all take their machines from this one.
        known = op.get_bind().scalar(sa.text("SELECT pg_get_viewdef('dashboards.machines')")).rstrip(";")
        op.get_bind().exec_driver_sql(
            f"CREATE OR REPLACE VIEW dashboards.machines AS SELECT * FROM ({known}) every"
            " WHERE machine NOT IN (SELECT name FROM former_names WHERE scope = 'machine')",
            execution_options={"no_parameters": True},
        )

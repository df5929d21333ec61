"""How an edge looked to a person."""

import sqlalchemy as sa
from alembic import op

from toolwear_migrations.parts import on_timescale

revision = "verdicts"
down_revision = "later_changes"

_NOTES = """
CREATE OR REPLACE VIEW dashboards.notes AS
SELECT machine, pocket, time, kind, wear_um,
    concat_ws(', ', dashboards.label_of(pocket) || CASE
        WHEN kind = 'replace' THEN ' replaced' WHEN kind = 'regrind' THEN ' reground'
        WHEN kind = 'index' THEN ' indexed' WHEN verdict IS NULL THEN ' measured' ELSE ' checked' END,
        reason, 'looked ' || replace(verdict, 'near_end', 'near its end'), round(wear_um) || ' µm',
        'by ' || author) AS words
FROM entries
WHERE kind IN ('replace', 'regrind', 'index', 'measure') AND undone_at IS NULL AND same_as IS NULL"""


def upgrade() -> None:
    op.add_column("entries", sa.Column("verdict", sa.Text))
    if on_timescale():
        op.execute(_NOTES)

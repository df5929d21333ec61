"""Machines and tool types that were renamed or retired."""

from sqlalchemy import BigInteger, Column, ColumnElement, Table, Text, select

from toolwear.core.names import Scope
from toolwear.store.schema import Time, metadata

# Follows from the register's entries.
former_names = Table(
    "former_names",
    metadata,
    Column("scope", Text, primary_key=True),  # machine, tool_type
    Column("name", Text, primary_key=True),
    Column("renamed_to", Text),  # null: retired
    Column("entry_id", BigInteger, nullable=False),
    Column("author", Text, nullable=False),
    Column("since", Time, nullable=False),
)

# What a renaming overwrote, so that undoing it can part two histories that it joined.
renamed_rows = Table(
    "renamed_rows",
    metadata,
    Column("entry_id", BigInteger, primary_key=True),
    Column("place", Text, primary_key=True),  # table.column, or "capture" for all rows of one capture
    Column("row_key", Text, primary_key=True),
    Column("before", Text),
)


def in_service(scope: Scope, name: ColumnElement[str]) -> ColumnElement[bool]:
    return name.not_in(select(former_names.c.name).where(former_names.c.scope == scope))

"""The model registry's tables. Bundles live here, so that agents need no shared disk."""

from sqlalchemy import Boolean, Column, ForeignKey, LargeBinary, Table, Text

from toolwear.store.schema import Id, Json, Time, metadata

models = Table(
    "models",
    metadata,
    Column("version", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("streams", Json, nullable=False),
    Column("simulated", Boolean, nullable=False),
    Column("added_at", Time, nullable=False),
    Column("added_by", Text, nullable=False),
    Column("bundle", LargeBinary, nullable=False),
)

# Never deleted: an assignment that has ended is what a roll-back returns to.
model_assignments = Table(
    "model_assignments",
    metadata,
    Column("id", Id, primary_key=True),
    Column("scope", Text, nullable=False),  # machine, tool_type
    Column("target", Text, nullable=False),
    Column("stream", Text, nullable=False),
    Column("role", Text, nullable=False),  # live, shadow
    Column("version", Text, ForeignKey("models.version"), nullable=False),
    Column("assigned_at", Time, nullable=False),
    Column("assigned_by", Text, nullable=False),
    Column("note", Text, nullable=False),  # retraining's assessment of the model
    Column("ended_at", Time),
    Column("ended_by", Text),
    Column("ended_as", Text),  # replaced, removed, promoted, rolled back
)

# For the agents, from the planner service: each mounted tool's type, and the bundles that its life began on.
model_pins = Table(
    "model_pins",
    metadata,
    Column("machine", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("tool_type", Text),
    Column("versions", Json, nullable=False),
)

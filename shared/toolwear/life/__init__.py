"""A physical tool's wear and remaining life, worked out from its segments and register entries."""

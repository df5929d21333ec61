"""A bounded sample of raw windows over each tool's life, for training networks."""

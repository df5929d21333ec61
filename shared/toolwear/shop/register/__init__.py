"""The tool register: a log of what people and controllers did, and the lives and mountings that follow."""

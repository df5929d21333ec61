"""Protocols that both sources and controllers use. They only read."""

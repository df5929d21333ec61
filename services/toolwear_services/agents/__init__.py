"""Turns messages into stored features and inferences."""

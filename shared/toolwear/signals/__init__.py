"""Sampled channels, and splitting them into windows."""

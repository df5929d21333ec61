"""Replaying held-out tools under the schedule's rule and under a tool-life counter."""

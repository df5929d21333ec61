"""Replaying held-out tools under the schedule's rule, a tool-life counter and a load limit."""

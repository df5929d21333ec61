"""Turns windows and machine events into segments, tool states, a schedule and alerts."""

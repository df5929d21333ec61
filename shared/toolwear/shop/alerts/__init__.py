"""Alerts: when one fires, and how it reaches people."""

"""Metrics and paired intervals: arrays in, numbers out."""

ENGINE_VERSION = "1"
"""Changes whenever the same inputs and seed could give other numbers."""

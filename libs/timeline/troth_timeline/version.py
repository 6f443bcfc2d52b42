"""Raise one of these whenever the same inputs would give another result. Job ids include them."""

BUILDER_VERSION = 1
BACKTEST_VERSION = 1
HARNESS_VERSION = 1

"""Snapshots, backtests, bundles, slots and erasures."""


class BacktestCalls:
    pass

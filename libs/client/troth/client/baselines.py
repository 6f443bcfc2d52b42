"""Baselines and gate results on the ledger."""


class BaselineCalls:
    pass

"""The ledger, its proofs and receipts."""


class AuditCalls:
    pass

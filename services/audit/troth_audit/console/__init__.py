"""The read-only console: the ledger as pages for people."""

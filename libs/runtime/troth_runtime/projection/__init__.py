"""A service's own copy of what the ledger says, as records that can be dropped and rebuilt."""

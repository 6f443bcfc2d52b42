"""Deleting blobs: for an erasure, when uploads expire, and for `troth gc`.

`troth_domain.holdings` says what is needed, and `deleting` is the only way in which a blob goes.
Every replica does this work, and any step is safe to repeat, or to break off.
"""

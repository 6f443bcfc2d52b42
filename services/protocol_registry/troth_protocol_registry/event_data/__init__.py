"""Snapshots, the datasets that are built from them, bundles, slots and erasures."""

"""Studies in the registry: taking batches, and opening each look once its rows are there."""

"""Every metric, defined once over the weights of a resample."""

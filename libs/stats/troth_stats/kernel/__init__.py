"""The compiled loops. Each handles a block of resamples at once, one resample a lane."""

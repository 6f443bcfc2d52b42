"""From resamples or counts to intervals and p-values."""

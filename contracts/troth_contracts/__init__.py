"""The public names of Troth: requests, records, events and errors."""

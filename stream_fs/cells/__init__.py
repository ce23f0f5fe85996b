"""Raw values become a `Batch`."""

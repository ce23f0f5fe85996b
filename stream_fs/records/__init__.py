"""Files, messages and frames become a columnar `Batch`."""

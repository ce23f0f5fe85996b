"""CSV, TSV, JSON and JSON Lines."""

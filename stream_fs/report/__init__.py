"""One self-contained HTML page about an engine's key features, for a clinician to read."""

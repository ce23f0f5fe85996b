"""The state directory: one SQLite file of checksummed msgpack and JSON."""

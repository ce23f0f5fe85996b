"""The level that each value has."""

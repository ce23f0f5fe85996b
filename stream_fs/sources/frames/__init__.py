"""numpy arrays, and pandas and polars frames."""

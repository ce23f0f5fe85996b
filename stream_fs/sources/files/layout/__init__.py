"""Finds the header and the records among the rows of a CSV file or a sheet."""

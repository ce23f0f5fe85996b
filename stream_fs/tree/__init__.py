"""The count tree."""

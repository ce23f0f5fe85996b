"""Files and standard input."""

"""Feature selectors. They ask for counts and do no I/O."""

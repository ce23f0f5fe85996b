"""The records, as rows of symbols."""

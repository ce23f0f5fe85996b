"""The ledger, the codebook and the count tree, kept in step."""

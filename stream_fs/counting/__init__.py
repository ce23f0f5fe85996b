"""The ledger, the codebook and the count tree."""

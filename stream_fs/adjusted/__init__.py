"""The adjusted test: a likelihood-ratio test in an additive model of the outcome."""

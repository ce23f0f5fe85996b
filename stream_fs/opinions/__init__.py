"""The second opinions, SU/MSU and BN-rough, and their cross-validation."""

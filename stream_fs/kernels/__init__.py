"""How kernels are compiled, and the array helpers that they share."""

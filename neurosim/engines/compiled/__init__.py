"""The compiled engine: Numba kernels over flat arrays, driven by a calendar of strikes and deliveries."""

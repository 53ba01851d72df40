"""Attractors and their basins: exactly for small networks, and by sampling for large ones."""

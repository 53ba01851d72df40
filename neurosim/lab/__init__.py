"""Studies of networks and models: stability, attractors, faults, precision and sweeps."""

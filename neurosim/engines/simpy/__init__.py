"""The SimPy engine, which is the definition: one process per PE, with its own memory, clock and inbox."""

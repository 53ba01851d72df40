"""The SimPy engine, the compiled engine and the record of a run."""

"""Proofs that the Verilog of a core equals its model, for every input."""

"""Amaranth cores, and their export as Verilog."""

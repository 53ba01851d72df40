"""Amaranth cores, and their export as Verilog.

Each kind of core has a folder: `hopfield`, `art1`, `layers` and `fabric`. In it, a `Source` turns a model into a
`Design`, which computes the answers in software and makes the circuit, a `Core`.
"""

"""Checks of exported Verilog against Python, under cocotb."""

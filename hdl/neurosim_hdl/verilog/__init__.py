"""From Amaranth to Verilog-2005 that a person can read."""

from neurosim_hdl.verilog.convert import to_verilog

__all__ = ["to_verilog"]

"""What stands between a core and the outside: AXI4-Stream, and a serial line."""

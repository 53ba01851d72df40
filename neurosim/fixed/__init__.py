"""Fixed-point formats, rounding, tables and random draws."""

"""The folded form: all layers take turns at one row of multipliers."""

"""Grids of trials: running them anywhere, keeping their rows, and summing them up."""

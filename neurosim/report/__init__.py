"""Plots, waveforms and reports."""

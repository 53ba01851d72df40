"""Hopfield and BAM recall, on one datapath."""

"""Feed-forward layers, in three forms."""

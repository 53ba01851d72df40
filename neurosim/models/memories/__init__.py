"""The associative memories, and ART1."""

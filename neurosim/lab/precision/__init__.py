"""How few bits will do: narrowing, profiles, curves and the search."""

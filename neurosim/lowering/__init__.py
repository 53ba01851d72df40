"""From a description to a plan of integers, which every execution reads."""

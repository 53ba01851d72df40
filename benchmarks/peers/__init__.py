"""Whole programs that simulate the balanced network. Each takes the in-degree and prints one line of JSON."""

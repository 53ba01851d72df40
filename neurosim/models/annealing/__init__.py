"""Stochastic networks that cool: the Boltzmann machine's kernel, and the problems that it solves."""

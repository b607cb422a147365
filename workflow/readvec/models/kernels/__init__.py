"""Faster forms of the steps of a network, each for some hardware."""

"""Checkpoints, tokenizers and forward passes."""

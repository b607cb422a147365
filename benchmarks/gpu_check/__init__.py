"""Prove a GPU in under 8 minutes: python -m benchmarks.gpu_check --out DIR"""

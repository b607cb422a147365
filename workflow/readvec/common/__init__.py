"""Errors, files, logs and settings. Nothing here imports the rest of the package."""

"""The per-read table: its format, and how it is written and read."""

"""From sequence files to checked, normalised Parquet chunks."""

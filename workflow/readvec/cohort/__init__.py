"""From per-read tables to tables with a row per sample."""

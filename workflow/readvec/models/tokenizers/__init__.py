"""From normalised sequences to token ids, a chunk at a time."""

"""Which files make up which sample."""

"""Turn sequencing reads into embeddings."""

__version__ = "0.1.0"

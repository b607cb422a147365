"""The Python way in. `readvec` exports these names; docs/python.md describes them."""

from os import PathLike
from typing import Any

from readvec.engine.embedder import Embedder, make_embedder
from readvec.errors import ReadvecError
from readvec.models.fetch import fetch_model
from readvec.settings import MODEL_SETTINGS, parse_settings
from readvec.tables.reader import Table


def load_model(model: str | PathLike[str], **settings: Any) -> Embedder:
    """Load a hub id, a folder or "kmer". Its `embed` turns a list of sequences into an array."""
    if unknown := sorted(settings.keys() - set(MODEL_SETTINGS)):
        raise ReadvecError(f"load_model has no setting '{unknown[0]}'; it takes {', '.join(MODEL_SETTINGS)}")
    parsed = parse_settings({"model": model} | settings)
    return make_embedder(fetch_model(parsed), parsed)


def open_table(path: str | PathLike[str]) -> Table:
    """Open a table that readvec wrote, to read it whole or in batches."""
    return Table(path)

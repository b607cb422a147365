"""Turn sequencing reads into embeddings. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from readvec.common.errors import ReadvecError
from readvec.common.paths import SNAKEFILE

if TYPE_CHECKING:
    from readvec.inference.loading import load_model
    from readvec.tables.reader import open_table

__version__ = "0.2.0"
__all__ = ["SNAKEFILE", "ReadvecError", "load_model", "open_table"]

# Imported on first use, so that `readvec --help` does not wait for NumPy and Arrow.
_HOMES = {"load_model": "readvec.inference.loading", "open_table": "readvec.tables.reader"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'readvec' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)

"""Turn sequencing reads into embeddings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from readvec.errors import ReadvecError

if TYPE_CHECKING:
    from readvec.api import load_model, open_table

__version__ = "0.1.0"
__all__ = ["SNAKEFILE", "ReadvecError", "load_model", "open_table"]

PACKAGE = Path(__file__).parent
# Links to the workflow, profiles and config of a checkout; copies of them in a wheel.
BUNDLE = PACKAGE / "bundle"
SNAKEFILE = str(BUNDLE / "workflow" / "Snakefile")


def __getattr__(name: str) -> Any:
    # On first use, so that `readvec --help` does not wait for NumPy and Arrow.
    if name not in __all__:
        raise AttributeError(f"module 'readvec' has no attribute '{name}'")
    from readvec import api

    return getattr(api, name)

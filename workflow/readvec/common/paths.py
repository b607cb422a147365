"""Where the package's own files and its cache lie."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Links to the workflow, profiles and config of a checkout; copies of them in a wheel.
BUNDLE = PACKAGE / "bundle"
SNAKEFILE = str(BUNDLE / "workflow" / "Snakefile")


def cache_folder() -> Path:
    """For what is slow to work out, and the same for all of a user's runs. It may be deleted at any time."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "readvec")

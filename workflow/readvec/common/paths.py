"""Where the package's own files lie."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Links to the workflow, profiles and config of a checkout; copies of them in a wheel.
BUNDLE = PACKAGE / "bundle"
SNAKEFILE = str(BUNDLE / "workflow" / "Snakefile")

"""Measurements of readvec. They run from a clone, whether or not the package is installed."""

import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
sys.path.insert(0, str(CHECKOUT / "workflow"))

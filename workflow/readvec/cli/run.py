"""`readvec run`: Snakemake, with this workflow and the workstation profile as its defaults."""

import argparse
import os
import sys
from pathlib import Path

from readvec import BUNDLE, SNAKEFILE


def main(arguments: argparse.Namespace) -> None:
    snakefile = "Snakefile" if Path("Snakefile").exists() else SNAKEFILE
    local = Path("profiles/local")
    os.environ.setdefault("SNAKEMAKE_PROFILE", str(local if local.is_dir() else BUNDLE / local))
    os.execv(
        sys.executable, [sys.executable, "-m", "snakemake", "--snakefile", snakefile, *arguments.snakemake]
    )

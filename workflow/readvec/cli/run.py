"""`readvec run`: Snakemake, with this workflow and the workstation profile as its defaults."""

import argparse
import os
import sys
from pathlib import Path

from readvec.common.paths import BUNDLE, SNAKEFILE


def main(arguments: argparse.Namespace) -> None:
    defaults = ["--snakefile", "Snakefile" if Path("Snakefile").exists() else SNAKEFILE]
    is_chosen = any(word.startswith(("--profile", "--workflow-profile")) for word in arguments.snakemake)
    if not is_chosen and "SNAKEMAKE_PROFILE" not in os.environ:
        local = Path("profiles/local")
        defaults += ["--profile", str(local if local.is_dir() else BUNDLE / local)]
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *defaults, *arguments.snakemake])

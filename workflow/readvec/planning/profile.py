"""The profile that a command names. Snakemake applies it without telling a workflow what it held."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml


def profile_of(arguments: Sequence[str], home: Path) -> dict[str, Any]:
    """Empty where none is named or found. `home` holds the workflow's own profiles."""
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    parser.add_argument("--profile", action="append")
    parser.add_argument("--workflow-profile", action="append", default=[])
    parser.add_argument("--slurm-status-command")
    named, _ = parser.parse_known_args(arguments)
    # Under --directory, the folder in which the command was typed is no longer the current one.
    places = [
        Path(),
        Path(os.environ.get("PWD", "")),
        home,
        Path("profiles"),
        Path.home() / ".config/snakemake",
    ]
    profile: dict[str, Any] = {}
    for name in filter(
        None, (named.profile or [os.environ.get("SNAKEMAKE_PROFILE")]) + named.workflow_profile
    ):
        files = (place / name / file for place in places for file in ("", "profile.yaml", "config.yaml"))
        if found := next(filter(Path.is_file, files), None):
            profile |= yaml.safe_load(found.read_bytes())
    return profile | (
        {"slurm-status-command": named.slurm_status_command} if named.slurm_status_command else {}
    )

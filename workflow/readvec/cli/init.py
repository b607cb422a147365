"""`readvec init`: a project folder for a folder of reads."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

from readvec.cli.delivered import choices_of, described, show, show_the_rest
from readvec.common.amounts import counted
from readvec.common.errors import ReadvecError
from readvec.common.paths import BUNDLE
from readvec.reads.heads import read_head
from readvec.samples.account import Account, sample_lines
from readvec.samples.delivery import take_delivery
from readvec.samples.sheet import read_sheet
from readvec.samples.writing import new_sheet

_SHEET = "config/samples.tsv"
_COPIED = ("config/config.yaml", "profiles")
_SNAKEFILE = """\
# Runs the readvec that is installed beside Snakemake. The settings are in config/config.yaml.
import readvec


include: readvec.SNAKEFILE


rule default:
    default_target: True
    input:
        rules.all.input,
"""


def main(arguments: argparse.Namespace) -> None:
    project = arguments.project
    if taken := [
        name for name in ("Snakefile", "slurm", _SHEET, *_COPIED) if os.path.lexists(project / name)
    ]:
        raise ReadvecError(f"{project} already holds {', '.join(taken)}; choose another folder")
    delivery = take_delivery(arguments.reads, read_head, choices_of(arguments))
    samples, metadata, notes = described(delivery.samples, [], arguments)

    _write_project(project, new_sheet(samples, metadata))
    account = Account(project / _SHEET)
    account.record(samples, delivery.left_out)
    show(f"Found {counted(len(samples), 'sample')}:", sample_lines(samples))
    show_the_rest(delivery, account, notes)
    read_sheet(project / _SHEET)  # what only the user can mend, such as a name, comes out now
    step = "which has your metadata" if arguments.metadata else "add metadata columns if you have any"
    print(
        f"\nCheck {project / _SHEET}, {step}, and choose a model in "
        f"{project / _COPIED[0]}. Then:\n"
        f"  cd {shlex.quote(str(project))}\n"
        "  readvec plan                # what it will cost\n"
        "  snakemake --profile slurm   # on a cluster, or on this machine: readvec run"
    )


def _write_project(project: Path, sheet: str) -> None:
    (project / "config").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(BUNDLE / "config/config.yaml", project / "config/config.yaml")
    for profile in ("local", "slurm"):
        (project / "profiles" / profile).mkdir(parents=True)
        shutil.copyfile(
            BUNDLE / "profiles" / profile / "config.yaml", project / "profiles" / profile / "config.yaml"
        )
    (project / "slurm").symlink_to("profiles/slurm")
    (project / "Snakefile").write_text(_SNAKEFILE)
    (project / _SHEET).write_text(sheet, "utf-8", "surrogateescape", newline="")

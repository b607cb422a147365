"""The arguments of every command. Each command's module is imported only when it runs."""

import argparse
import gc
import importlib
import logging
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from readvec import __version__
from readvec.cli.process import start_lean
from readvec.common.errors import ReadvecError
from readvec.common.logs import JobFormatter
from readvec.common.settings import MODEL_SETTINGS, schema
from readvec.common.threads import switch_threads_promptly

_EMBED_SETTINGS = (
    *("model", "unit", *MODEL_SETTINGS),
    *("gpus", "ranks", "chunk_bases", "max_reads", "seed", "min_length", "max_n_fraction"),
    *("trim", "crop", "host"),
)
_SUFFIXES = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "b": 1e9}


def main() -> None:
    is_internal = sys.argv[1:2] in (["step"], ["member"])
    if sys.argv[1:2] == ["run"]:  # all that follows is Snakemake's, --help too
        arguments = argparse.Namespace(command="run", snakemake=sys.argv[2:])
    else:
        arguments = (_internal_parser() if is_internal else _parser()).parse_args()
    _log_to_stderr(in_job=is_internal)
    switch_threads_promptly()
    gc.set_threshold(100_000)  # imports make many objects, and no garbage
    if arguments.command == "embed":
        start_lean()
    try:
        importlib.import_module(f"readvec.cli.{arguments.command.replace('-', '_')}").main(arguments)
    except (ReadvecError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="readvec", description="Embed sequencing reads, and find those that differ between groups."
    )
    parser.add_argument("--version", action="version", version=f"readvec {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose)

    init = command("init", "write a project folder for a folder of reads")
    init.add_argument("project", type=Path, metavar="DIR", help="the project folder to write")
    _add_delivery(init)

    add = command("add", "bring another folder of reads into the project in this folder")
    _add_delivery(add)
    _add_config(add)

    plan = command("plan", "estimate a run's reads, time and disk")
    _add_config(plan)
    for option, kind, purpose in (
        ("--samples", _count, "plan for this many samples in place of the sheet; needs --reads"),
        ("--reads", _count, "the reads in each of those samples, such as 40M. A pair counts once"),
        ("--read-length", _count, "the bases in each of those reads. Default: 150"),
        ("--at-once", _count, "how many samples are embedded at once, for the peak disk. Default: 8"),
        ("--gpu-tflops", _positive, "the speed of one of your GPUs, in TFLOP/s. Default: 100"),
    ):
        plan.add_argument(option, type=kind, metavar="N", help=purpose)
    plan.set_defaults(at_once=8)
    plan.add_argument("--single-end", action="store_true", help="those reads are not in pairs")

    command("run", "run the workflow and show its progress; all arguments go to Snakemake")

    _add_config(command("status", "say where the run in this folder stands"))

    embed = command("embed", "embed one file, or a pair of mate files, on all local GPUs")
    embed.add_argument("reads", type=Path, help="a FASTQ, FASTA or unaligned BAM file")
    embed.add_argument("mates", type=Path, nargs="?", help="the second mates of those reads")
    embed.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PARQUET", help="the table to write"
    )
    embed.add_argument("--interleaved", action="store_true", help="the file holds both mates")
    _add_settings(embed, _EMBED_SETTINGS)

    extract = command("extract", "write the original reads of some clusters or labels, with their mates")
    extract.add_argument(
        "--cluster",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="a cluster whose reads you want, such as cluster_7",
    )
    extract.add_argument(
        "--label",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="a classifier's label whose reads you want",
    )
    extract.add_argument(
        "--sample",
        action="extend",
        nargs="+",
        default=[],
        metavar="NAME",
        help="take reads only from these samples",
    )
    extract.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help="the file to write; end it in .fastq or .fasta, and add .gz to compress it",
    )
    extract.add_argument(
        "--mates",
        type=Path,
        metavar="FILE",
        help="write the second mates here; without it, each follows its first mate",
    )
    _add_config(extract)

    search = command("search", "find the reads nearest to some sequences, over all samples")
    search.add_argument("queries", type=Path, metavar="QUERIES.fasta", help="the sequences to look for")
    search.add_argument(
        "--top", type=int, default=10, metavar="N", help="how many reads to list for each query. Default: 10"
    )
    search.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE.tsv", help="the list of reads to write"
    )
    _add_config(search)

    check = command("check-model", "show what a model is, and how fast and exact it is on this machine")
    check.add_argument("model", metavar="MODEL", help=schema()["model"]["description"])
    _add_settings(check, MODEL_SETTINGS)
    return parser


def _internal_parser() -> argparse.ArgumentParser:
    """Apart from the others, whose help comes from the schema, which is slow to load."""
    parser = argparse.ArgumentParser(prog="readvec")
    commands = parser.add_subparsers(dest="command")
    step = commands.add_parser("step")
    step.add_argument("name")
    step.add_argument("options", nargs=argparse.REMAINDER)
    member = commands.add_parser("member")
    member.add_argument("role")
    member.add_argument("folder", type=Path)
    return parser


def _positive(text: str) -> float:
    """As people write it: 40M, 2.5k, 40,000,000 or 4e7."""
    found = re.fullmatch(r"(\d{1,3}(?:,\d{3})+|\d*\.?\d+(?:e\d\d?)?) ?([kmgb]?)", text.strip().lower())
    if not found or not (number := float(found[1].replace(",", "")) * _SUFFIXES[found[2]]):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0, such as 96, 500k or 40M")
    return number


def _count(text: str) -> int:
    if not (number := round(_positive(text), 3)).is_integer() or not number:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(number)


def _add_delivery(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--reads",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="the folder of reads, as the facility delivered it",
    )
    parser.add_argument("--metadata", type=Path, metavar="FILE", help="your own table, joined by sample name")
    parser.add_argument("--sample-sheet", type=Path, metavar="CSV", help="an Illumina SampleSheet.csv")
    for option, value, purpose in (
        ("--include", "GLOB", "use only the files or folders that match"),
        ("--exclude", "GLOB", "leave out the files or folders that match"),
        ("--name-pattern", "REGEX", "name a file's sample after what the pattern's groups match"),
    ):
        parser.add_argument(
            option, action="append", default=[], metavar=value, help=f"{purpose}; may be repeated"
        )


def _add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="read settings from these files too",
    )
    parser.add_argument("--config", nargs="+", default=[], metavar="KEY=VALUE", help="change these settings")


def _add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    for name in names:
        rule = schema()[name]
        default = "" if rule["default"] is None else f" Default: {rule['default']}"
        parser.add_argument(
            f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=rule["description"] + default
        )


def _log_to_stderr(in_job: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JobFormatter() if in_job else logging.Formatter())
    logger = logging.getLogger("readvec")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False

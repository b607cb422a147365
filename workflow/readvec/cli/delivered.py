"""What `readvec init` and `readvec add` share: their options, and what they print."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from readvec.common.amounts import counted
from readvec.samples.account import Account, left_out_lines
from readvec.samples.choices import Choices
from readvec.samples.delivery import Delivery
from readvec.samples.illumina import apply_illumina_sheet
from readvec.samples.metadata import Metadata, join_metadata
from readvec.samples.sample import Sample


def choices_of(arguments: argparse.Namespace) -> Choices:
    def from_the_top(glob: str) -> str:
        """The shell completes a path with the delivered folder in front."""
        for folder in (arguments.reads.absolute(), arguments.reads):
            if (
                Path(glob).is_relative_to(folder)
                and folder != Path()
                and not (arguments.reads / folder.name).exists()
            ):
                return f"./{Path(glob).relative_to(folder)}"
        return glob

    include, exclude = (list(map(from_the_top, globs)) for globs in (arguments.include, arguments.exclude))
    return Choices(include, exclude, arguments.name_pattern)


def described(
    samples: list[Sample], listed: Sequence[Sample], arguments: argparse.Namespace
) -> tuple[list[Sample], Metadata, list[str]]:
    """The new samples under their final names, the metadata of these and the `listed` ones, and notes."""
    notes: list[str] = []
    if arguments.sample_sheet and samples:
        samples, notes = apply_illumina_sheet(samples, arguments.sample_sheet)
    metadata = {sample.name: sample.metadata for sample in samples}
    if arguments.metadata:
        names = list(dict.fromkeys(sample.name for sample in (*samples, *listed)))
        joined, unmatched = join_metadata(names, arguments.metadata)
        metadata |= {name: metadata.get(name, {}) | values for name, values in joined.items()}
        notes += unmatched
    return samples, metadata, notes


def show(title: str, lines: Sequence[str]) -> None:
    if lines:
        # A file's name need not be valid text.
        print("\n  ".join([title, *lines]).encode(errors="backslashreplace").decode())


def show_the_rest(delivery: Delivery, account: Account, notes: Sequence[str]) -> None:
    show(
        f"Left out {counted(len(delivery.left_out), 'file')}:",
        left_out_lines(delivery.folder, delivery.left_out),
    )
    show("Notes:", notes)
    print(f"{account.path} says what became of every file.")

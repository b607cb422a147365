"""`readvec add`: another delivery's samples and lanes, added to the project's sheet."""

import argparse
from pathlib import Path

from readvec.cli.delivered import choices_of, described, show, show_the_rest
from readvec.cli.project import config_of
from readvec.common.amounts import counted
from readvec.common.errors import ReadvecError
from readvec.common.settings import parse_settings
from readvec.reads.heads import read_head
from readvec.samples.account import Account, sample_lines
from readvec.samples.delivery import take_delivery
from readvec.samples.sheet import Sheet
from readvec.samples.writing import extend_sheet


def main(arguments: argparse.Namespace) -> None:
    path = Path(parse_settings(config_of(arguments)).samples)
    if not path.exists():
        raise ReadvecError(
            f"there is no {path} here; run this in a project's folder, or start one with readvec init"
        )
    sheet, account = Sheet(path), Account(path)
    names = {sample.name for sample in sheet.samples}
    sheet.check(may_be_gone=names)
    settled = account.settled(arguments.reads, sheet.samples, bool(arguments.include))
    delivery = take_delivery(arguments.reads, read_head, choices_of(arguments), sheet.samples, settled)
    samples, metadata, notes = described(delivery.samples, sheet.samples, arguments)
    is_changed, conflicts = extend_sheet(sheet, samples, metadata)
    account.record([*sheet.samples, *samples], delivery.left_out)

    new, grown = ([s for s in samples if (s.name in names) == is_old] for is_old in (False, True))
    show(f"Added {counted(len(new), 'sample')}:", sample_lines(new))
    show(
        f"Added lanes to {counted(len(grown), 'sample')}, which the next run embeds again:",
        sample_lines(grown),
    )
    show_the_rest(delivery, account, notes + conflicts)
    print(
        f"Check {path}, and start the run as before."
        if is_changed
        else f"Nothing is new, so {path} is unchanged."
    )

"""`readvec member node|rank FOLDER`: a process that an embed job starts."""

import argparse
import sys

from readvec.cli.process import exit_at_once, start_lean
from readvec.common.errors import ReadvecError
from readvec.jobs.meeting import Meeting


def main(arguments: argparse.Namespace) -> None:
    """Failures go to the launcher, whose message ends the log."""
    meeting = Meeting(arguments.folder)
    try:
        if arguments.role == "node":
            from readvec.jobs.node import run_node

            run_node(meeting)
        else:
            start_lean()
            from readvec.jobs.rank import run_rank

            run_rank(meeting)
    except (ReadvecError, OSError) as error:
        if not meeting.report_failure(str(error)):
            raise
        sys.exit(1)
    except Exception as error:
        meeting.report_failure(f"{type(error).__name__}: {error}")
        raise
    exit_at_once()

"""How an embed job shows its progress."""

import os
import pty
import re
import subprocess
import termios
from types import SimpleNamespace

from helpers import (
    READS,
    READVEC,
    write_fastq,
)
from readvec.jobs import progress


def test_a_terminal_gets_a_bar(tmp_path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    command = [
        *READVEC,
        "embed",
        write_fastq(tmp_path / "in.fq", READS),
        "-o",
        tmp_path / "t.parquet",
        "--model",
        "kmer",
    ]
    subprocess.run(command, stdout=theirs, check=True)
    assert re.search(r"100%.*400/400 \[.*<.*reads/s", os.read(ours, 10_000).decode())


def test_a_log_gets_lines(monkeypatch, caplog, tmp_path):
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    caplog.set_level("INFO")
    shown = progress.Progress("s", "reads", done=1000, total=10_000, work=tmp_path)
    for now[0], rows in [(20.0, 0), (25.0, 500), (50.0, 3000), (55.0, 3500)]:
        shown.show(rows)
    assert caplog.messages == ["4,000 of 10,000 reads, 100 reads/s, 01:00 left"]

"""`readvec run` and `readvec status`, with Snakemake behind them."""

import os
import pty
import re
import shutil
import signal
import subprocess
import termios
from contextlib import contextmanager, suppress

import psutil
import pytest

from helpers import (
    READVEC,
    REPO,
    SNAKEMAKE,
    call,
    held_up_at,
    parts_in,
    snapshot,
    some_reads,
    wait_for,
    write_fastq,
)
from project import Project


def test_a_failure_then_a_run_on_a_terminal_then_nothing_to_do(tmp_path):
    project = Project(tmp_path, clusters=2).add_samples(bad=some_reads(500), blank=[])
    cut = tmp_path / "bad.fq.gz"
    cut.write_bytes(cut.read_bytes()[:9000])
    output = call(*project.readvec("run", "--until", "chunk_reads"), cwd=tmp_path, succeeds=False)
    assert output.count(f"warning: {tmp_path}/blank.fq.gz holds no reads") == 1
    assert "\r" not in output
    ending = output.partition("\n\n")[2]
    assert re.match(rf"error: {cut}, record .*\n  \(in results/logs/chunk_reads/bad.log\)\n", ending)
    assert "run this again:\n  readvec run --until chunk_reads --config " in ending
    (log,) = project.results.glob("logs/snakemake/*")
    assert str(log.relative_to(tmp_path)) in ending
    assert "Error in rule chunk_reads" in log.read_text()
    assert " rule " not in output
    assert project.status().startswith("Failed at ")
    assert project.status().endswith(ending)

    write_fastq(cut, some_reads(500))
    shown = on_a_terminal(project.readvec("run", "--quiet"), tmp_path)
    assert re.search(r"\r +\d+% \|.{10}\| 2/2 samples, 500/500 reads", shown)
    ending = shown.replace("\r\n", "\n").rpartition("\n\n")[2]
    assert ending.startswith("Nothing was tested.")
    assert ending.endswith(
        "  empty (no reads were embedded): blank\n"
        "The results are in results, and the report is results/report.html.\n"
    )
    assert re.fullmatch(
        rf"Finished at .*\nEmbedded: 2/2 samples, 500/500 reads.\n{re.escape(ending)}", project.status()
    )
    again = call(*project.readvec("run"), cwd=tmp_path)
    assert again.partition("\n")[2] == f"Nothing is left to do.\n{ending}"


def on_a_terminal(command, folder):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    shown = b""
    with subprocess.Popen(command, cwd=folder, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with suppress(OSError):  # which is how a terminal ends
            while more := os.read(ours, 10_000):
                shown += more
    assert process.returncode == 0, shown
    return shown.decode()


def test_answers_refusals_and_the_exit_status_are_snakemakes(tmp_path):
    project = Project(tmp_path).add_samples(a=some_reads(9))
    dry = subprocess.run(project.readvec("run", "-n"), cwd=tmp_path, capture_output=True, text=True)
    assert (dry.returncode, "rule small_sample:" in dry.stdout, dry.stderr) == (0, True, "")
    refused = call(*project.readvec("run", poolng="cls"), cwd=tmp_path, succeeds=False)
    assert refused == "error: unknown setting 'poolng'; did you mean 'pooling'?\n"
    unknown = subprocess.run([*READVEC, "run", "--no-such"], cwd=tmp_path, capture_output=True, text=True)
    assert (unknown.returncode, "unrecognized arguments: --no-such" in unknown.stderr) == (2, True)
    assert not project.results.exists()
    assert project.status().startswith("Not started")


@contextmanager
def held_up(project, command, folder):
    """A run of the sample 001, which goes no further than its third chunk."""
    project.run_here(until="embed")
    shutil.rmtree(work := project.results / "work/001")
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "process_group": 0}
    with (
        held_up_at(project.results / "sequences/chunks/001", 3),
        psutil.Popen(command, cwd=folder, **options) as run,
    ):
        wait_for(lambda: parts_in(work))
        family = run.children(recursive=True)
        try:
            yield run
            wait_for(lambda: not any(map(is_alive, family)), seconds=60)
        finally:
            for member in filter(is_alive, [run, *family]):
                member.kill()


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != "zombie"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, chunk_bases=1000).add_samples(**{"001": some_reads(50)})


def test_sigterm_stops_everything_and_says_how_to_resume(project):
    with held_up(project, project.readvec("run"), project.folder) as run:
        output = ""
        # Only a job that is held up is sure to last until a line of progress is printed.
        while not re.search(r"^\d\d:\d\d:\d\d 0/1 samples", output, re.MULTILINE):
            output += next(run.stdout)
        run.terminate()
        output += run.communicate(timeout=60)[0]
    assert (run.returncode, "Traceback" in output, "error" in output) == (1, False, False)
    assert "To resume, run this again:\n  readvec run --config samples=samples.tsv" in output
    assert not list(project.folder.glob(".snakemake/locks/*"))
    assert project.status().startswith("Interrupted at ")


def test_status_follows_plain_snakemake_and_changes_nothing(project):
    with held_up(project, [*SNAKEMAKE, *project.arguments()], REPO) as run:
        status = wait_for(lambda: "Now: embedding 001.\n" in (text := project.status()) and text)
        assert re.match(
            rf"Running for .*, as process {run.pid}.\nEmbedded: 0/1 samples, \d+/50 reads", status
        )
        os.killpg(run.pid, signal.SIGINT)
        assert "Terminating processes on user request" in run.communicate(timeout=60)[0]
    before = snapshot(project.folder)
    assert re.fullmatch(
        r"Interrupted at (.|\n)*run this again:\n  snakemake --profile .*\n", project.status()
    )
    assert snapshot(project.folder) == before

"""What is told of a run, from events and files that the tests make up."""

import logging
import os
import subprocess
import time
from contextlib import chdir, closing
from dataclasses import asdict

import pytest

from helpers import some_reads
from project import Project
from readvec.cli import sample_steps
from readvec.cli.display import Display
from readvec.common.amounts import duration, short_count, space
from readvec.common.files import write_json
from readvec.common.logs import JobFormatter
from readvec.jobs.progress import Progress
from readvec.planning.activity import Activity
from readvec.planning.changes import make_changes
from readvec.planning.standing import Standing
from readvec.planning.tally import Tally


@pytest.fixture
def project(tmp_path):
    with chdir(tmp_path):
        yield Project(tmp_path).add_samples(a=some_reads(1000), b=some_reads(3000, 1))


def with_a_chunked(project, **config):
    plan = project.plan(**config)
    tally, layout = Tally(plan), plan.layout
    make_changes(plan.changes.steps)
    sample_steps.fetch_model(layout.run_description, layout.pinned_revisions, layout.model)
    sample_steps.chunk_reads(
        layout.run_description, layout.description("a"), layout.model, 1, layout.chunks("a")
    )
    layout.work("a").mkdir(parents=True)
    return tally, layout


def standing_at(tally, seconds):
    tally.enter_in(standing := Standing("readvec run", samples=2, updated=seconds))
    return standing


@pytest.mark.parametrize(("max_reads", "reads"), [(None, 4000), (2000, 3000), (500, 1000)])
def test_uncounted_samples_are_foreseen_by_their_bytes(project, max_reads, reads):
    tally, _ = with_a_chunked(project, max_reads=max_reads)
    assert standing_at(tally, 0).progress() == "0/2 samples"
    tally.count("a")
    assert standing_at(tally, 1).reads == pytest.approx(reads, rel=0.05)


def test_the_rate_leaves_out_the_queue_and_earlier_attempts(project):
    tally, layout = with_a_chunked(project, max_reads=1000)
    Progress("a", "reads", 900, 1000, layout.work("a"))  # a lost attempt's last word
    tally.begin("a")
    for seconds in (0, 500):
        tally.look_at("a")
        assert standing_at(tally, seconds).progress() == "0/2 samples, 0/~2k reads"
    Progress("a", "reads", 600, 1000, layout.work("a")).show(400)
    tally.look_at("a")
    assert standing_at(tally, 510).progress() == "0/2 samples, 1k/~2k reads, 40 reads/s, 25 s left"


def event(number, rule, log, **fields):
    common = {"input": [], "output": [], "wildcards": {"sample": "a"}, "rule_msg": None}
    return common | {"jobid": number, "rule_name": rule, "log": [str(log)]} | fields


def write_log(log, text):
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text(f"--- attempt of then\n1-1 0:0 warning: old\nerror: old\n--- attempt of now\n{text}\n")


@pytest.mark.parametrize(
    ("text", "by_cluster", "cause"),
    [
        ("error: the reads\nare bad", "FAILED", "error: the reads\nare bad\n"),
        ("Traceback (most recent call last):\n  File\nKeyError: 3", None, "error: KeyError: 3\n"),
        ("", "It is OUT_OF_MEMORY. For further error details see", "error: It is OUT_OF_MEMORY.\n"),
        ("", None, "error: a job of the rule embed ended without a message."),
    ],
)
def test_a_failure_has_its_cause_until_the_job_starts_again(project, text, by_cluster, cause):
    plan = project.plan()
    activity, log = Activity(plan.layout, Tally(plan)), plan.layout.log("embed", "a")
    activity.start(job := event(7, "embed", log, rule_msg=by_cluster))
    write_log(log, text)
    activity.fail(job)
    (failure,) = activity.failures()
    assert failure.startswith(cause)
    assert failure.endswith(f"(in {log})")
    activity.start(job)
    assert activity.failures() == []


def test_a_modules_jobs_are_followed_without_news_of_their_end(project):
    tally, layout = with_a_chunked(project)
    activity, log = Activity(layout, tally), layout.log("embed", "a")
    activity.start(event(1, "readvec_embed", log, output=["job.json"]))
    assert activity.doing() == "1 job to start"
    records = [logging.LogRecord("", level, "", 0, "two\nlines", (), None) for level in (20, 30, 30)]
    write_log(log, "\n".join(map(JobFormatter().format, records)))
    activity.look()
    assert (activity.doing(), activity.warnings) == ("embedding a", ["two lines"])
    activity.start(event(2, "readvec_merge", layout.log("merge", "a"), input=["job.json"]))
    assert standing_at(tally, 0).progress().startswith("1/2 samples, 1k/~")


def test_a_run_of_days_prints_few_plain_lines(capsys):
    with closing(Display()) as display:
        for seconds in range(0, 55 * 3600, 60):
            display.show(Standing("", 96, started=0, updated=seconds, has_jobs=True, doing="embedding 1e3"))
    lines = capsys.readouterr().out.splitlines()
    assert 110 < len(lines) < 130
    assert all(line.endswith(" 0/96 samples | embedding 1e3") for line in lines)


def ended_process():
    with subprocess.Popen("true") as process:
        return process.pid


@pytest.mark.parametrize(
    ("is_here", "is_there", "age", "is_lost"),
    [(True, True, 0, False), (True, False, 0, True), (False, False, 100, False), (False, True, 999, True)],
)
def test_status_tells_a_killed_run_from_one_on_another_host(project, is_here, is_there, age, is_lost):
    pid = os.getpid() if is_there else ended_process()
    standing = Standing("snakemake --profile slurm", 2, pid=pid, updated=time.time() - age, has_jobs=True)
    write_json(
        project.results / "logs/status.json", asdict(standing) | ({} if is_here else {"host": "other"})
    )
    status = project.status()
    assert (status.split()[0], "--unlock" in status) == ("Interrupted" if is_lost else "Running", is_lost)


def test_status_without_a_record_and_with_a_longer_sheet(project):
    project.run_here(until="merge")
    status = project.add_samples(c=some_reads(5)).status()
    assert "it holds results for a, b." in status
    assert "samples.tsv has gained c." in status


def test_amounts():
    counts = [short_count(count) for count in (0, 0.25, 999, 1000, 999_999, 7.68e9)]
    assert counts == ["0", "0.25", "999", "1k", "1M", "7.68G"]
    assert [duration(seconds) for seconds in (0.26, 42.4, 600, 198_000)] == [
        "0.3 s",
        "42 s",
        "10 min",
        "55.0 h",
    ]
    assert [space(size) for size in (0.02, 3, 8.1e6)] == ["20 kB", "3.0 MB", "8.1 TB"]

"""A working directory with a sheet, and two ways to run the workflow in it."""

import io
import json
import re
from collections import defaultdict
from contextlib import chdir, redirect_stdout
from importlib import import_module

from forking import snakemake
from helpers import READVEC, REPO, call, write_fastq
from readvec.cli import cohort_steps, sample_steps
from readvec.cli.main import _parser
from readvec.cohort.flags import samples_by_flag
from readvec.cohort.quality import read_quality
from readvec.common.settings import parse_settings
from readvec.planning.changes import make_changes
from readvec.planning.plan import Plan


def output_of(command, *arguments, cwd="."):
    """Of a readvec command, in this process."""
    parsed = _parser().parse_args([command, *map(str, arguments)])
    with chdir(cwd), redirect_stdout(io.StringIO()) as output:
        import_module(f"readvec.cli.{command.replace('-', '_')}").main(parsed)
    return output.getvalue()


class Project:
    """A working directory with a sheet, on which the checkout's workflow runs."""

    def __init__(self, folder, **config):
        self.folder, self.results = folder, folder / "results"
        self.config = {"samples": "samples.tsv", "model": "kmer", "device": "cpu"} | config

    def write_sheet(self, *rows, header=("sample", "fastq_1")):
        (self.folder / "samples.tsv").write_text("".join("\t".join(row) + "\n" for row in (header, *rows)))

    def add_samples(self, **reads):
        for name, own in reads.items():
            write_fastq(self.folder / f"{name}.fq.gz", own)
        self.write_sheet(
            *([path.name.removesuffix(".fq.gz"), path.name] for path in sorted(self.folder.glob("*.fq.gz")))
        )
        return self

    def _settings(self, config):
        return ["--config", *(f"{key}={value}" for key, value in (self.config | config).items())]

    def arguments(self, *arguments, profile="profiles/local", **config):
        """Snakemake's, for the checkout's folder."""
        return [*map(str, arguments), "--profile", profile, "-d", self.folder, *self._settings(config)]

    def readvec(self, *arguments, **config):
        """A command for the project's folder."""
        return [*READVEC, *map(str, arguments), *self._settings(config)]

    def output_of(self, *arguments, **config):
        return output_of(*arguments, *self._settings(config), cwd=self.folder)

    def status(self):
        return self.output_of("status")

    def run(self, *arguments, succeeds=True, env=None, **config):
        return snakemake(*self.arguments(*arguments, **config), cwd=REPO, succeeds=succeeds, env=env)

    def would_run(self, *arguments, **config):
        """Rule -> the samples that it would run for."""
        jobs = defaultdict(set)
        for rule, body in re.findall(r"rule (\w+):\n((?:    .*\n)+)", self.run(*arguments, "-n", **config)):
            jobs[rule].update(re.findall(r"wildcards: sample=(.*)", body))
        return {
            rule: samples for rule, samples in jobs.items() if rule not in ("default", "prepare", "freeze")
        }

    def table(self, sample):
        return self.results / f"embeddings/{sample}.parquet"

    def stats(self, sample):
        return json.loads((self.results / f"stats/{sample}.json").read_text())

    def counts(self):
        """Sample -> its reads in each cluster."""
        _, *rows = (
            line.split("\t") for line in (self.results / "cohort/cluster_counts.tsv").read_text().splitlines()
        )
        return {name: list(map(int, counts)) for name, *counts in rows}

    def quality(self):
        return read_quality(self.results / "cohort/qc.tsv")

    def flags(self):
        """Flag -> the samples that have it."""
        return samples_by_flag(self.quality()["flags"].to_dict())

    def copy_to(self, folder, how="-a"):
        call("cp", how, self.folder, folder)
        return Project(folder, **self.config)

    def plan(self, **config):
        with chdir(self.folder):
            return Plan(parse_settings(self.config | config))

    def run_here(self, until=None, **config):
        """The steps in the rules' order, in this process: for tests in which Snakemake plays no part."""
        plan = self.plan(**config)
        with chdir(self.folder):
            make_changes(plan.changes.steps)
            _embed(plan, until)
            if until in (None, "compare"):
                _compare(plan, until)
        return plan


def _embed(plan, until):
    layout, run = plan.layout, plan.layout.run_description
    if plan.to_embed:
        sample_steps.fetch_model(run, layout.pinned_revisions, layout.model)
    for name in plan.to_embed + plan.to_draw:
        chunks, job, files = layout.chunks(name), layout.job(name), layout.place(name)[:3]
        if name in plan.to_draw:
            sample_steps.draw_again(*files, layout.receipt("merge", name))
            continue
        sample_steps.chunk_reads(run, layout.description(name), layout.model, 2, chunks)
        sample_steps.embed(run, layout.model, chunks, job.parent, 0, 1, 0, job)
        if until != "embed":
            sample_steps.merge(job, chunks, *files, layout.receipt("merge", name))


def _compare(plan, until):
    layout, ordered = plan.layout, sorted(plan.samples)
    made = layout.centroids, layout.receipt("centroids")
    if plan.settings.centroids and not plan.keeps_centroids:
        cohort_steps.copy_centroids(layout.run_description, layout.clusters_description, *made)
    elif not plan.keeps_centroids:
        receipts = [layout.receipt("merge", name) for name in ordered]
        files = (list(map(path_of, ordered)) for path_of in (layout.stats, layout.draw, layout.table))
        cohort_steps.centroids(layout.clusters_description, receipts, *files, *made)
    for name in plan.with_table:
        table, made = layout.table(name), (layout.assignments(name), layout.summary(name))
        cohort_steps.summarise(table, layout.receipt("merge", name), layout.centroids, *made)
        if not plan.settings.keep_embeddings:
            table.unlink()
    lists = [list(map(path_of, plan.samples)) for path_of in (layout.summary, layout.stats, layout.draw)]
    given = layout.cohort_description, layout.centroids, *lists
    counted, compared, reported = map(layout.receipt, ("cohort", "compare", "report"))
    tables = layout.cluster_counts, layout.distances, layout.rarefied_distances, layout.ordination
    tables += layout.ordination_axes, layout.clusters, layout.cluster_examples, layout.label_counts
    cohort_steps.cohort(*given, 1, *tables, counted)
    given += layout.study_description, layout.rarefied_distances, layout.ordination, layout.ordination_axes
    tests = layout.quality, layout.permanova, layout.differential
    exports = layout.sample_embeddings, layout.metadata, layout.biom, layout.h5ad
    cohort_steps.compare(
        *given, layout.clusters, counted, *tests, layout.label_differential, *exports, compared
    )
    if until != "compare":
        given += (
            *tests,
            layout.clusters,
            layout.label_counts,
            layout.label_differential,
            layout.run_description,
        )
        cohort_steps.report(*given, compared, layout.report, layout.multiqc, reported)

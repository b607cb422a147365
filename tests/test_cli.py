import re

import numpy as np
import pytest
from benchmarks.checkpoints import SHAPES, write_checkpoint

from helpers import NT_V2, READVEC, Project, call, some_reads, write_fastq
from readvec import load_model, open_table


def test_embed_a_pair(tmp_path):
    mates = [write_fastq(tmp_path / f"x_R{mate}.fq.gz", some_reads(40, mate)) for mate in (1, 2)]
    output = call(
        *READVEC, "embed", *mates, "-o", tmp_path / "new/x.parquet", "--model", "kmer", "--min-length", 30
    )
    ids, vectors = open_table(tmp_path / "new/x.parquet").read()
    reads = [
        read
        for pair in zip(some_reads(40, 1), some_reads(40, 2), strict=True)
        for read in pair
        if len(read) >= 30
    ]
    assert np.array_equal(vectors, load_model("kmer").embed(reads))
    assert f"{len(ids)} rows from 80 reads; {80 - len(ids)} too_short" in output
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["x.parquet"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gone.fq -o t.parquet", "gone.fq does not exist"),
        ("a.fq a.fq -o t.parquet", "listed twice"),
        ("a.fq -o bad.fq", "will not be overwritten"),
        ("a.fq -o t.parquet --pooling avg", "'pooling' is 'avg'"),
        ("bad.fq -o t.parquet", "bad.fq, record 1"),
    ],
)
def test_embed_refuses_in_one_line_and_leaves_nothing(tmp_path, arguments, message):
    files = {write_fastq(tmp_path / "a.fq", ["ACGT"]), write_fastq(tmp_path / "bad.fq", ["AC-T"])}
    (line,) = call(
        *READVEC, "embed", *arguments.split(), "--model", "kmer", cwd=tmp_path, succeeds=False
    ).splitlines()
    assert message in line
    assert set(tmp_path.iterdir()) == files


def test_check_model(tmp_path):
    output = call(*READVEC, "check-model", write_checkpoint(tmp_path, SHAPES["nt-v2-50m"]))
    for expected in (
        "Nucleotide Transformer v2",
        "512 values",
        "2,048 tokens",
        "12,282 bases",
        "cc-by-nc-sa",
        "reads/s",
    ):
        assert expected in output
    assert re.search("published output +differs .* so these are other weights", output)


def test_plan_counts_and_writes_nothing(tmp_path):
    project = Project(tmp_path).add_samples(a=some_reads(1200), blank=[])
    settings = ["samples=samples.tsv", f"model={NT_V2}", "max_reads=1000"]
    output = call(*READVEC, "plan", "--config", *settings, cwd=tmp_path)
    assert re.search(r"a +1,200 +1,000 +1 .*\nblank +0 +0 +0 .*\nall samples +1,200 +1,000 ", output)
    assert "Assumptions" in output
    assert not project.results.exists()

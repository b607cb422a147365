from contextlib import suppress

import numpy as np
import pytest

from helpers import READVEC, call, snapshot, some_reads, write_fastq
from project import output_of
from readvec import ReadvecError, load_model, open_table
from readvec.cli import embed
from readvec.common.locks import exclusive
from readvec.inference.embedder import KmerEmbedder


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


def embed_here(folder, arguments):
    output_of("embed", *arguments.split(), "-o", "t.parquet", "--model", "kmer", cwd=folder)


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.fq --max-reads 3", "max_reads is 3, but was null"),
        ("a.fq --interleaved", "vectors of other reads"),
        ("b.fq", "vectors of other reads"),
        ("bad.fq", "vectors of other reads"),
    ],
)
def test_embed_replaces_no_vectors_that_were_made_another_way(
    tmp_path, monkeypatch, is_finished, arguments, message
):
    for name, reads in {"a": some_reads(40), "b": some_reads(40, 1), "bad": ["AC-T"]}.items():
        write_fastq(tmp_path / f"{name}.fq", reads)
    with monkeypatch.context() as patch, suppress(ZeroDivisionError):
        if not is_finished:
            patch.setattr(embed, "merge_parts", lambda *_, **__: 1 / 0)
        embed_here(tmp_path, "a.fq")
    before = snapshot(tmp_path)
    with pytest.raises(ReadvecError, match=message):
        embed_here(tmp_path, arguments)
    assert snapshot(tmp_path) == before

    (tmp_path / "a.fq").rename(tmp_path / "moved.fq").touch()
    monkeypatch.setattr(KmerEmbedder, "stream", lambda *_: pytest.fail("it embedded again"))
    embed_here(tmp_path, "moved.fq --chunk-bases 500")
    assert len(open_table(tmp_path / "t.parquet")) == 40
    assert not (tmp_path / ".t.parquet.work").exists()


def test_a_second_embed_on_one_output_is_turned_away(tmp_path):
    write_fastq(tmp_path / "a.fq", some_reads(9))
    with exclusive(tmp_path / ".t.parquet.work"):
        (tmp_path / ".t.parquet.work/ours").touch()
        output = call(
            *READVEC, "embed", "a.fq", "-o", "t.parquet", "--model", "kmer", cwd=tmp_path, succeeds=False
        )
        assert output == "error: another readvec is working in .t.parquet.work; let it finish, or stop it\n"
        assert (tmp_path / ".t.parquet.work/ours").exists()

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import NT_V2, chunked_job, embed_here, same_rows, some_reads
from readvec import load_model, open_table
from readvec.inference.loading import make_embedder
from readvec.jobs.parts import read_part
from readvec.jobs.worker import embed_chunks
from readvec.reads import repeats
from readvec.reads.bases import normalise
from readvec.reads.chunks import read_chunk
from readvec.reads.repeats import RepeatedVectors, RepeatFinder, without_repeats
from readvec.tables.merge import merge_parts

VARIANTS = some_reads(60)
# The last chunks hold nothing new.
AMPLICONS = [VARIANTS[at % 60] for at in np.random.default_rng(0).zipf(1.3, 300)] + VARIANTS + VARIANTS


def chunk_of(reads):
    return pa.table({"sequence": normalise(reads)})


@given(st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=9), max_size=12), st.integers(1, 12))
def test_each_row_gets_its_own_vector_however_few_the_slots(monkeypatch, chunks, slots):
    monkeypatch.setattr(repeats, "REPEAT_SLOTS", slots)
    finder, kept, embedded = RepeatFinder(), RepeatedVectors(1, "float32"), []
    for lengths in chunks:
        chunk = finder.mark(chunk_of(["A" * length for length in lengths]))
        own = list(map(len, without_repeats(chunk)["sequence"].to_pylist()))
        assert kept.complete(chunk, np.array(own, np.float32)[:, None]).ravel().tolist() == lengths
        embedded += set(own)
    assert len(set(embedded)) == len(embedded) or len(set(embedded)) > slots


def test_a_common_sequence_outlasts_rare_ones(monkeypatch):
    monkeypatch.setattr(repeats, "REPEAT_SLOTS", 4)
    finder = RepeatFinder()
    chunks = [finder.mark(chunk_of([rare, "ACGT"])) for rare in VARIANTS]
    assert [len(without_repeats(chunk)) for chunk in chunks] == [2] + [1] * 59


def test_the_search_rests_without_repeats_and_wakes_when_they_begin(monkeypatch):
    monkeypatch.setattr(repeats, "_FIRST_CREDIT", 10)
    finder = RepeatFinder()
    distinct = [finder.mark(chunk_of(some_reads(10, seed))) for seed in range(200)]
    assert sum("slot" in chunk.column_names for chunk in distinct) < 10
    repeated = [finder.mark(chunk_of(VARIANTS[:5] * 2)) for _ in range(100)]
    assert not any(len(without_repeats(chunk)) for chunk in repeated[70:])


@pytest.mark.parametrize("chosen", [{}, {"strand": "both"}, {"unit": "window", "max_tokens": 11}])
def test_a_sample_embeds_each_sequence_once_in_any_order(tmp_path, chosen):
    exact = {"precision": "fp32", "output_dtype": "float32"} | chosen
    job = embed_here(chunked_job(tmp_path, AMPLICONS, NT_V2, chunk_bases=3000, **exact))
    stats = merge_parts(job, tmp_path / "t.parquet")
    indexes = range(len(job.manifest.chunk_rows))
    bases = [row for index in indexes for row in read_chunk(job.chunks, index)["sequence"].to_pylist()]
    assert stats["sequences_computed"] == len(set(bases)) * (2 if "strand" in chosen else 1)
    assert len(read_part(job.parts, indexes[-1]).vectors) == 0
    exact.pop("unit", None)
    expected = load_model(NT_V2, device="cpu", **exact).embed(bases)
    np.testing.assert_allclose(open_table(tmp_path / "t.parquet").vectors(), expected, atol=1e-5)

    other = replace(job, work=tmp_path / "other")
    for claims in (indexes[::-2], indexes[-2::-2]):
        embed_chunks(other, make_embedder(job.model, job.settings), claims, 0, lambda rows: None)
    merge_parts(other, tmp_path / "other.parquet")
    assert same_rows(tmp_path / "t.parquet", tmp_path / "other.parquet")

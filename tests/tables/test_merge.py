import json
import shutil
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from helpers import NT_V2, REPO, chunked_job, embed_here, snapshot, some_reads
from readvec import ReadvecError, load_model, open_table
from readvec.common.files import atomic
from readvec.jobs.job import part_path
from readvec.reads.chunks import ROW_SCHEMAS, chunk_path
from readvec.tables import draw
from readvec.tables.format import embedding_column, embedding_matrix
from readvec.tables.merge import merge_parts

READS = some_reads(100)


@pytest.fixture
def job(tmp_path):
    return embed_here(chunked_job(tmp_path, READS, chunk_bases=2000))


def test_the_table_is_as_documented(job, tmp_path):
    stats = merge_parts(job, path := tmp_path / "t.parquet")
    types = [pa.int64(), pa.string(), pa.int8(), pa.int32()]
    vectors = pa.field("embedding", pa.list_(pa.field("element", pa.float32(), False), 136), False)
    assert pq.read_schema(path).equals(
        pa.schema([*zip(["read_index", "read_id", "mate", "length"], types, strict=True), vectors])
    )
    provenance = json.loads(pq.read_schema(path).metadata[b"readvec"])
    assert provenance == stats["provenance"]
    assert provenance.keys() == {
        "format_version",
        "vector_version",
        "model",
        "settings",
        "precision",
        "inputs",
        "software",
    }
    assert (stats["reads_in"], stats["reads_embedded"], stats["reads_dropped"]) == (100, 100, {})

    expected = load_model("kmer").embed(READS)
    ids, vectors = open_table(path).read()
    assert ids["read_index"].tolist() == list(range(100))
    assert np.array_equal(vectors, expected)
    assert vectors.dtype == expected.dtype == next(open_table(path).batches())[1].dtype == np.float16
    assert np.array_equal(np.concatenate([vectors for _, vectors in open_table(path).batches(7)]), expected)
    assert np.array_equal(np.stack(pd.read_parquet(path)["embedding"]), expected)
    assert np.array_equal(
        [row for (row,) in duckdb.read_parquet(str(path)).select("embedding").fetchall()], expected
    )


@pytest.mark.parametrize("output_dtype", ["float16", "float32"])
def test_values_are_stored_as_float32_and_rounded_as_asked(tmp_path, output_dtype):
    reads = some_reads(2000)
    job = embed_here(chunked_job(tmp_path, reads, NT_V2, precision="fp32", output_dtype=output_dtype))
    merge_parts(job, path := tmp_path / "t.parquet")
    exact = load_model(NT_V2, device="cpu", precision="fp32", output_dtype="float32").embed(reads)
    stored = np.stack(pd.read_parquet(path)["embedding"])
    assert (stored.dtype, open_table(path).read()[1].dtype) == (np.float32, output_dtype)
    assert np.array_equal(stored, exact.astype(output_dtype))
    assert np.array_equal(duckdb.read_parquet(str(path)).select("embedding").fetchall()[0][0], stored[0])
    on_disk = pq.read_metadata(path).row_group(0).column(4).total_compressed_size
    assert on_disk < stored.nbytes * (0.55 if output_dtype == "float16" else 1)


def test_any_number_of_threads_gives_4_mers_the_bytes_of_one_writer(tmp_path):
    job = embed_here(chunked_job(tmp_path, READS, chunk_bases=500))
    for threads in (1, 3):
        merge_parts(job, tmp_path / f"{threads}.parquet", threads=threads)
    assert pq.read_metadata(tmp_path / "3.parquet").num_row_groups > 15  # which Thrift counts in another way
    assert (tmp_path / "1.parquet").read_bytes() == (tmp_path / "3.parquet").read_bytes()


def test_every_float16_is_widened_exactly():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(-1, 8)[::-1]
    assert np.array_equal(embedding_matrix(embedding_column(values)), values, equal_nan=True)


@pytest.mark.parametrize("unit", ["read", "window", "joined"])
def test_no_reads_make_an_empty_table(tmp_path, unit):
    stats = merge_parts(
        chunked_job(tmp_path, [], unit=unit), tmp_path / "t.parquet", draw_to=tmp_path / "draw.parquet"
    )
    ids, vectors = open_table(tmp_path / "t.parquet").read()
    assert (list(ids), vectors.shape, stats["reads_in"]) == (ROW_SCHEMAS[unit].names, (0, 136), 0)


@pytest.mark.parametrize("unit", ["window", "joined"])
def test_each_windows_vector_is_that_of_its_bases(tmp_path, unit):
    exact = {"max_tokens": 11, "precision": "fp32", "output_dtype": "float32"}
    merge_parts(
        embed_here(chunked_job(tmp_path, READS, NT_V2, unit=unit, chunk_bases=900, **exact)),
        tmp_path / "t.parquet",
    )
    rows, vectors = open_table(tmp_path / "t.parquet").read()
    bases = [
        "".join(READS[row.read_index :])[row.start : row.start + row.length] for row in rows.itertuples()
    ]
    assert "".join(bases) == "".join(READS)
    assert rows["length"].max() == 60
    np.testing.assert_allclose(vectors, load_model(NT_V2, **exact).embed(bases), atol=1e-5)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        flip_a_bit,
        lambda path: shutil.copy(part_path(path.parent, 0), path),
    ],
)
def test_a_damaged_part_leaves_no_table_and_is_made_again(job, tmp_path, damage):
    damage(part_path(job.parts, 2))
    with pytest.raises(ReadvecError, match=r"part-000002\.parquet is missing or damaged"):
        merge_parts(job, tmp_path / "out/t.parquet")
    assert not list((tmp_path / "out").glob("*"))
    assert not job.is_done


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda job: flip_a_bit(chunk_path(job.chunks, 1)), "chunk-000001.parquet is damaged"),
        (lambda job: replace(job.manifest, reads_embedded=101).save(job.chunks), "do not add up"),
        (
            lambda job: shutil.copy(chunk_path(job.chunks, 0), chunk_path(job.chunks, 1)) and embed_here(job),
            "not the manifest's",
        ),
    ],
)
def test_the_proof_against_the_manifest(job, tmp_path, damage, message):
    damage(job)
    with pytest.raises(ReadvecError, match=message):
        merge_parts(replace(job), tmp_path / "t.parquet")
    assert not (tmp_path / "t.parquet").exists()


def test_a_merge_that_fails_leaves_the_earlier_files(job, tmp_path):
    paths = [tmp_path / "out" / name for name in ("t.parquet", "stats.json", "draw.parquet")]
    merge_parts(job, *paths)
    before = snapshot(tmp_path / "out")
    flip_a_bit(chunk_path(job.chunks, 3))
    with pytest.raises(ReadvecError, match="is damaged"):
        merge_parts(job, *paths)
    assert snapshot(tmp_path / "out") == before


def test_a_sound_part_of_other_reads_is_made_again(job, tmp_path):
    other = embed_here(chunked_job(tmp_path / "other", some_reads(100, seed=1), chunk_bases=2000))
    shutil.copy(part_path(other.parts, 2), part_path(job.parts, 2))
    with pytest.raises(ReadvecError, match=r"part-000002\.parquet is missing or damaged"):
        merge_parts(job, tmp_path / "t.parquet")
    assert not job.is_done


def test_what_a_killed_merge_left_is_cleared(job, tmp_path):
    killed = atomic(tmp_path / "out/t.parquet")
    killed.__enter__().write_text("half a table")
    merge_parts(job, tmp_path / "out/t.parquet")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["t.parquet"]


def test_the_draw_is_shuffled_rows_of_the_table_with_their_bases(job, tmp_path, monkeypatch):
    monkeypatch.setattr(draw, "DRAW_ROWS", 30)
    merge_parts(job, tmp_path / "t.parquet", draw_to=tmp_path / "draw.parquet")
    rows, vectors = open_table(tmp_path / "draw.parquet").read()
    indexes = rows["read_index"].tolist()
    assert len(set(indexes)) == 30
    assert indexes != sorted(indexes)
    assert rows["sequence"].tolist() == [READS[at] for at in indexes]
    assert np.array_equal(vectors, open_table(tmp_path / "t.parquet").vectors()[indexes])


def test_files_of_format_1_open_whole():
    """These were written by the first release. Never write them again."""
    ids, vectors = open_table(REPO / "tests/data/format-1/table.parquet").read()
    assert ids.values.tolist() == [[0, "a", 1, 5], [1, "b", 1, 4]]
    assert np.array_equal(vectors, load_model("kmer").embed(["AAAAC", "TTTT"]))
    assert open_table(REPO / "tests/data/format-1/centroids.parquet").vectors().shape == (2, 136)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({}, "not written by readvec"), ({"readvec": '{"format_version": 3}'}, "upgrade")],
)
def test_other_files_are_refused(tmp_path, metadata, message):
    pq.write_table(pa.table({"x": [1]}, metadata=metadata), tmp_path / "t.parquet")
    with pytest.raises(ReadvecError, match=message):
        open_table(tmp_path / "t.parquet")


def test_format_1s_null_vector_is_nan():
    vectors = open_table(
        REPO / "tests/data/format-1/project/results/cohort/sample_embeddings.parquet"
    ).vectors()
    assert np.isnan(vectors).all(axis=1).tolist() == [False, False, True]

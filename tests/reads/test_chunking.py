import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import chunked, sample_of, some_reads, write_fastq
from readvec import ReadvecError
from readvec.common.settings import with_defaults
from readvec.reads import chunking, records
from readvec.reads.chunking import chunk_sample
from readvec.reads.manifest import manifest_path
from readvec.reads.tickets import last_drawn_ticket, tickets
from readvec.samples.sample import Lane, Sample

reads_lists = st.lists(st.text("ACGTN", max_size=90), max_size=25)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(records, "BATCH_BASES", 500)


def pair(folder, count, ids=(None, None)):
    return [
        write_fastq(folder / f"{mate}.fq.gz", some_reads(count, mate, 60 * mate), ids[mate - 1])
        for mate in (1, 2)
    ]


def test_lanes_are_numbered_on_with_mates_adjacent(tmp_path):
    files = pair(tmp_path, 40)
    single = write_fastq(tmp_path / "single.fq", ["AAAA", "CC"])
    mixed = write_fastq(
        tmp_path / "mixed.fq", ["GGG", "TT"] * 9, [f"m{at // 2}/{at % 2 + 1}" for at in range(18)]
    )
    manifest, rows = chunked(Sample("s", (Lane(*files), Lane(single), Lane(mixed, interleaved=True))))
    keys = [(index, mate) for index in range(51) for mate in (1, 2) if mate == 1 or index not in (40, 41)]
    assert [(row["read_index"], row["mate"]) for row in rows] == keys
    assert [row["sequence"] for row in rows[1:80:2]] == some_reads(40, 2, 120)
    assert [row["read_id"] for row in rows[-2:]] == ["m8/1", "m8/2"]
    checksums = [hashlib.sha256(file.read_bytes()).hexdigest() for file in (*files, single, mixed)]
    assert [entry["sha256"] for entry in manifest.inputs] == checksums


def test_chunks_go_by_bases(tmp_path):
    file = write_fastq(tmp_path / "r.fq", ["A" * 100] * 20 + ["C" * 500] * 5)
    assert chunked(sample_of(file), chunk_bases=1000)[0].chunk_rows == [10, 10, 2, 2, 1]


@pytest.mark.parametrize(
    ("one", "two"), [("/1", "/2"), (".1.1", ".1.2"), (" 1:N:0", " 2:N:0"), ("_R1", "_R2"), ("", "")]
)
def test_usual_mate_suffixes(tmp_path, one, two):
    ids = [[f"SRR{at}{suffix}" for at in range(30)] for suffix in (one, two)]
    assert chunked(sample_of(*pair(tmp_path, 30, ids)))[0].reads_in == 60


@pytest.mark.parametrize(
    ("second_ids", "message"),
    [
        ([*range(21), 22, 21, *range(23, 30)], "out of step at record 22: r21 is not the mate of r22"),
        (range(29), r"2.fq.gz ends after record 29, but .*1.fq.gz goes on"),
        (range(31), r"1.fq.gz ends after record 30, but .*2.fq.gz goes on"),
        ([], "ends after record 0"),
    ],
)
def test_mates_out_of_step_leave_no_manifest(tmp_path, second_ids, message):
    first, second = pair(tmp_path, 30)
    write_fastq(second, some_reads(len(second_ids)), [f"r{at}" for at in second_ids])
    with pytest.raises(ReadvecError, match=message):
        chunk_sample(sample_of(first, second), tmp_path / "chunks", with_defaults(chunk_bases=100), 1000)
    assert not manifest_path(tmp_path / "chunks").exists()


@pytest.mark.parametrize(
    ("ids", "message"), [("aabbc", "record 5: .* has no mate"), ("aabccd", "record 3: b is not followed")]
)
def test_broken_interleaving(tmp_path, ids, message):
    with pytest.raises(ReadvecError, match=message):
        chunked(
            sample_of(write_fastq(tmp_path / "r.fq", ["A" * 150] * len(ids), list(ids)), interleaved=True)
        )


@given(reads_lists, st.integers(0, 40), st.sampled_from([0, 0.1, 0.25, 1]))
def test_filters_drop_and_count(tmp_path, reads, shortest, most_n):
    manifest, rows = chunked(
        sample_of(write_fastq(tmp_path / "r.fq", reads)),
        trim=False,
        min_length=shortest,
        max_n_fraction=most_n,
    )
    kept = [
        (at, r)
        for at, r in enumerate(reads)
        if r.strip("N") and len(r) >= shortest and r.count("N") / max(1, len(r)) <= most_n
    ]
    assert [(row["read_index"], row["sequence"]) for row in rows] == kept
    assert manifest.reads_dropped.get("too_short", 0) == sum(len(read) < shortest for read in reads)
    assert (manifest.reads_in, manifest.bases_in) == (len(reads), sum(map(len, reads)))


def test_subsamples_keep_mates_repeat_and_nest(tmp_path):
    sample = Sample("s", (Lane(*pair(tmp_path / "a", 100)), Lane(*pair(tmp_path / "b", 100))))

    def draw(count, seed):
        manifest, rows = chunked(sample, max_reads=count, seed=seed, chunk_bases=10_000)
        assert [row["mate"] for row in rows] == [1, 2] * min(count, 200)
        assert manifest.reads_dropped.get("subsampled", 0) == 400 - len(rows)
        return {row["read_index"] for row in rows}

    assert draw(20, 1) == draw(20, 1) != draw(20, 2)
    assert draw(20, 1) < draw(50, 1) < draw(999, 1)


def test_a_draw_is_uniform_and_exact_past_one_block():
    total, wanted = 3_000_000, 100_000
    drawn = np.flatnonzero(tickets(np.arange(total), 5) <= last_drawn_ticket(total, wanted, 5))
    assert len(drawn) == wanted
    for groups in (drawn * 10 // total, drawn % 10):
        assert np.abs(np.bincount(groups) - wanted / 10).max() < 4 * 95


@given(reads_lists, st.integers(1, 100))
def test_windows_tile_each_read(tmp_path, reads, size):
    _, rows = chunked(
        sample_of(write_fastq(tmp_path / "r.fq", reads)), size, trim=False, unit="window", chunk_bases=10_000
    )
    expected = [
        (at, start, read[start : start + size])
        for at, read in enumerate(reads)
        for start in range(0, len(read), size)
        if read[start : start + size].strip("N")
    ]
    assert [(row["read_index"], row["start"], row["sequence"]) for row in rows] == expected
    assert all(row["end"] - row["start"] == row["length"] == len(row["sequence"]) for row in rows)


@given(reads_lists, st.integers(1, 300))
def test_joined_windows_tile_the_sample_and_say_where_from(tmp_path, reads, size):
    sample = sample_of(write_fastq(tmp_path / "r.fq", reads))
    _, rows = chunked(sample, size, trim=False, unit="joined", min_length=0, chunk_bases=10_000)
    reads = [read if read.strip("N") else "" for read in reads]
    joined = "".join(reads)
    windows = [joined[start : start + size] for start in range(0, len(joined), size)]
    assert [row["sequence"] for row in rows] == [window for window in windows if window.strip("N")]
    for row in rows:
        first, last = row["read_index"], row["last_read_index"]
        assert ("".join(reads[first:last]) + reads[last][: row["end"]])[row["start"] :] == row["sequence"]


def test_a_file_that_grows_while_it_is_read_leaves_no_manifest(tmp_path, monkeypatch):
    path, write = write_fastq(tmp_path / "a.fq", some_reads(5)), chunking.write_chunk

    def while_a_copy_runs(*arguments):
        write(*arguments)
        write_fastq(path, some_reads(9))

    monkeypatch.setattr(chunking, "write_chunk", while_a_copy_runs)
    with pytest.raises(ReadvecError, match="changed while they were read"):
        chunk_sample(sample_of(path), tmp_path / "chunks", with_defaults(), 1000)
    assert not manifest_path(tmp_path / "chunks").exists()

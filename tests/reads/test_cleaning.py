"""Trimming, cropping and the host's reads, in chunk_reads."""

import shutil
from collections import Counter
from dataclasses import replace

import numpy as np
import psutil
import pyarrow as pa
import pytest
from cutadapt.adapters import BackAdapter
from hypothesis import given
from hypothesis import strategies as st

from helpers import (
    NT_V2,
    READVEC,
    REPO,
    call,
    chunked,
    files_with_bases,
    kraken_database,
    sample_of,
    write_fastq,
)
from mock_study import TRUSEQ, MockSample, MockStudy, genome
from project import Project
from readvec import ReadvecError, load_model, open_table
from readvec.common.settings import parse_settings, with_defaults
from readvec.models.fetch import fetch_model
from readvec.models.info import KMER_INFO
from readvec.planning.sizing import Size, Sizing
from readvec.reads import composition, records
from readvec.reads.bases import normalise, random_sequences
from readvec.reads.chunking import chunk_sample
from readvec.reads.trimming import ADAPTERS, find_ends
from readvec.samples.sample import Lane, Sample

INSERT = "TTCAGCATTGCACGTTACCATGACTTAGCAACTGTCATCACTATTACAC"
EVERY_ADAPTER = [sequence for sequences in ADAPTERS.values() for sequence in sequences]


def trimmed(*reads):
    ends = find_ends(normalise(reads), np.zeros(len(reads), bool))
    return [read[:end] for read, end in zip(reads, ends.before_adapter, strict=True)]


def kept(folder, reads, **chosen):
    manifest, rows = chunked(sample_of(write_fastq(folder / "r.fq", reads)), **chosen)
    return manifest, [row["sequence"] for row in rows]


@pytest.mark.parametrize(
    "adapter",
    [
        *TRUSEQ,
        "CTGTCTCTTATACACATCTCCGAGCCCACGAGAC",
        "CTGTCTCTTATACACATCTGACGCTGCCGACGA",
        "TGGAATTCTCGGGTGCCAAGGAACTCCAGTCAC",
        "GATCGTCGGACTGTAGAACTCTGAACGTGTAGA",
        "AAGTCGGAGGCCAAGCGGTCTTAGGAAGACAA",
        "AAGTCGGATCGTAGCCATGTCGTTCTGTGAGCCAAGGAGTTG",
        "ATGTCGGAAGGTGTGCAGGCTACCGCTTGTCAACT",
        "ATGTCGGAAGGTGTCTGGTGAGCCAATCCAGCACG",
    ],
)
def test_each_kits_adapter_is_cut_from_twelve_bases_on(adapter):
    damaged = [adapter[:3] + "N" + adapter[4:], adapter[:5] + adapter[6:], adapter[:18] + "G" * 40]
    tails = [adapter, adapter[:12], adapter + "G" * 60, adapter + EVERY_ADAPTER[2], *damaged]
    assert trimmed(*(INSERT + tail for tail in tails)) == [INSERT] * len(tails)
    assert trimmed(INSERT + adapter[:10]) == [INSERT + adapter[:10]]


def test_the_shortcuts_find_what_cutadapt_finds():
    _, (reads,) = MockSample({"any": 1}, 3000, "", read_through=0.7, errors=0.01).sequenced()
    reads = [read for read in reads if "GGGGGGGG" not in read]
    adapter = BackAdapter(ADAPTERS["TruSeq"][0], min_overlap=12)
    expected = [read[: match.rstart] if (match := adapter.match_to(read)) else read for read in reads]
    assert sum(len(read) < 150 for read in expected) > 1000
    assert np.mean(np.array(trimmed(*reads)) != np.array(expected)) < 0.01


def test_poly_g_tails_may_hold_errors():
    tails = ["G" * 12, "G" * 30 + "T" + "G" * 9, "G" * 40 + "AG", "G" * 9 + "C" + "G" * 30]
    assert trimmed(*(INSERT + tail for tail in tails)) == [INSERT] * 4
    untouched = [INSERT + "G" * 11, INSERT + "G" * 20 + INSERT, INSERT + "A" * 30]
    assert trimmed(*untouched) == untouched


@pytest.mark.parametrize("gc", [0.25, 0.5, 0.75])
def test_fewer_than_one_in_a_thousand_clean_reads_change(gc):
    bases = genome("clean", gc).decode()
    reads = [bases[start : start + 150] for start in range(0, len(bases) - 150, 23)]
    assert sum(len(read) < 150 for read in trimmed(*reads)) < len(reads) / 2000


def test_dimers_are_dropped_and_small_rnas_are_not(tmp_path):
    dimers = [TRUSEQ[0], TRUSEQ[0][1:] + "G" * 50, TRUSEQ[1][5:], "ACGTAC" + TRUSEQ[1]]
    manifest, reads = kept(tmp_path, [*dimers, "G" * 90, INSERT[:21] + ADAPTERS["small RNA"][0], "ACGTA"])
    assert reads == [INSERT[:21], "ACGTA"]
    assert manifest.reads_dropped == {"adapter_dimer": 4, "only_poly_g": 1}
    assert manifest.reads_cut == {"adapter": 5, "poly_g": 2}


def test_fasta_long_reads_and_the_python_api_are_never_trimmed(tmp_path):
    short, long = INSERT + TRUSEQ[0] + "G" * 20, INSERT * 12 + TRUSEQ[0] + "G" * 20
    (tmp_path / "a.fq").write_text(f"\ufeff\n>r\n{short}\n")  # FASTA goes by its content
    lanes = Lane(tmp_path / "a.fq"), Lane(write_fastq(tmp_path / "b.fq", [short, long]))
    assert [row["sequence"] for row in chunked(Sample("s", lanes))[1]] == [short, INSERT, long]
    whole, insert = load_model("kmer").embed([short, INSERT])
    assert not np.allclose(whole, insert, atol=0.01)


def test_without_trimming_the_tails_are_still_measured(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_BASES", 100_000)
    _, (reads,) = MockSample({"any": 1}, 12_000, "", read_through=0.2).sequenced()
    untrimmed, as_they_were = kept(tmp_path, reads, trim=False, chunk_bases=10**7)
    assert (as_they_were, untrimmed.reads_cut) == (reads, {})
    assert untrimmed.measures["adapter_share"] == pytest.approx(0.2, abs=0.02)


def test_cropping_follows_trimming_and_spares_no_read(tmp_path):
    manifest, reads = kept(tmp_path, [INSERT[:25] + TRUSEQ[0], INSERT * 20, "ACGTA"], crop=30)
    assert reads == [INSERT[:25], INSERT[:30], "ACGTA"]
    assert manifest.bases_cut == {"adapter": len(TRUSEQ[0]), "crop": 20 * len(INSERT) - 30}
    with pytest.raises(ReadvecError, match="'crop' is less than 'min_length'"):
        parse_settings({"crop": 50, "min_length": 60})


pieces = st.one_of(st.text("ACGTN", max_size=30), st.sampled_from([*EVERY_ADAPTER, "G" * 15, "N" * 9]))


@given(
    st.lists(st.lists(pieces, max_size=4).map("".join), max_size=20),
    st.sampled_from([None, 20]),
    st.sampled_from([None, 5]),
    st.sampled_from(["read", "window"]),
)
def test_whatever_is_cleaned_the_sums_add_up(tmp_path, reads, crop, max_reads, unit):
    """`chunked` checks the sums."""
    sample = sample_of(write_fastq(tmp_path / "r.fq", reads))
    manifest, rows = chunked(sample, 7, 4, crop=crop, max_reads=max_reads, unit=unit, min_length=0)
    assert manifest.reads_embedded == len({row["read_index"] for row in rows})
    for row in rows:
        assert reads[row["read_index"]].startswith(row["sequence"], row.get("start", 0))
        assert max(map(len, row["sequence"].split("N"))) >= 4


def test_reads_that_give_a_model_nothing_to_see_are_dropped(tmp_path):
    reads = ["N" * 50, "", "AC", "ACG", "ACNGTNNAC", "NNACGNT", "NNNNACGT"]
    project = Project(tmp_path, min_length=0).add_samples(a=reads)
    project.run_here(until="merge")
    ids, vectors = open_table(project.table("a")).read()
    assert (ids["read_index"].tolist(), vectors.sum()) == ([6], 1)
    assert project.stats("a")["reads_dropped"] == {"nothing_to_see": 6}
    network = fetch_model(with_defaults(model=str(NT_V2)))
    for model, count in ((network, 5), (replace(network, tokenizer="protein"), 3)):
        assert (
            len(chunked(sample_of(tmp_path / "a.fq.gz"), 1000, model.fewest_bases, min_length=0)[1]) == count
        )


def test_windows_without_a_4_mer_get_no_zero_vector(tmp_path):
    size = KMER_INFO.window_bases
    project = Project(tmp_path, unit="window").add_samples(a=["A" * size + "N" * size + "C" * size + "AC"])
    project.run_here(until="merge")
    ids, vectors = open_table(project.table("a")).read()
    assert (ids["start"].tolist(), vectors.sum(axis=1).tolist()) == ([0, 2 * size], [1, 1])
    assert project.stats("a")["bases_dropped"] == {"nothing_to_see": size + 2}


@pytest.mark.parametrize("remembered", [1 << 17, 2000])
def test_measures_of_known_reads(monkeypatch, remembered):
    monkeypatch.setattr(composition, "_DISTINCT_KEPT", remembered)
    distinct = random_sequences([100] * 6000)
    reads = [*distinct, *distinct[:3000], *["AT" * 40] * 500, *["TTAGGG" * 15 + "N" * 10] * 500]
    np.random.default_rng(0).shuffle(reads)
    forwards, backwards = composition.Composition(), composition.Composition()
    for start in range(0, len(reads), 1000):
        forwards.offer(pa.table({"sequence": normalise(reads[start : start + 1000])}))
    backwards.offer(pa.table({"sequence": normalise(reads[::-1])}))
    found = forwards.measures()
    assert found["repeat_share"] == pytest.approx(1 - 6002 / 10_000, abs=1e-5 if remembered > 6002 else 0.03)
    assert found["low_complexity_share"] == pytest.approx(0.1, abs=0.015)
    assert found["gc"] == pytest.approx((9000 * 50 + 500 * 45) / (900_000 + 500 * 170), abs=0.01)
    assert all(found[key] == backwards.measures()[key] for key in ("fingerprint", "sketch"))


def test_a_reads_hash_never_changes():
    """Stats files hold hashes, which later runs compare with their own."""
    reads = pa.array([INSERT, INSERT * 9], pa.large_string())
    assert composition.hashes_of(reads).tolist() == [15302601794271826048, 8420948813462288590]
    assert composition.hashes_of(reads[:1]).tolist() == composition.hashes_of(reads)[:1].tolist()


def test_an_outdir_from_before_trimming_is_refused_until_trim_is_false(tmp_path):
    project = Project(shutil.copytree(REPO / "tests/data/format-1/project", tmp_path / "p"))
    with pytest.raises(ReadvecError, match=r"(?s)trim is true, but was false.*set trim: false"):
        project.plan()
    with pytest.raises(ReadvecError, match="crop is 50, but was null"):
        project.plan(trim=False, crop=50)
    assert project.run_here(until="compare", trim=False).to_embed == []
    assert project.flags() == {"empty": ["blank"]}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return kraken_database(tmp_path_factory.mktemp("kraken") / "db", "host", genome("host"))


def test_a_pair_goes_if_either_mate_is_the_hosts(database, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "BATCH_BASES", 500)
    host, other = genome("host")[:150].decode(), genome("other")[:150].decode()
    pairs = [(host, other), (other, other), (other, host), ("", other), (host, "")] * 3
    files = [
        write_fastq(tmp_path / f"{mate}.fq", reads) for mate, reads in enumerate(zip(*pairs, strict=True))
    ]
    sample = Sample("s", (Lane(*files), Lane(write_fastq(tmp_path / "single.fq", [other, host, "", other]))))
    manifest, rows = chunked(sample, host=str(database), crop=20)
    assert sorted({row["read_index"] for row in rows}) == [1, 3, 6, 8, 11, 13, 15, 18]
    assert manifest.reads_dropped == {"host": 19, "too_short": 4}


def test_no_file_holds_the_hosts_reads_and_the_database_counts_by_its_content(database, tmp_path):
    study = MockStudy(per_group=1, reads=300, paired=True, errors=0)
    study["case_1"].add("host", 0.4)
    study.write(tmp_path)
    species, (reads, _) = study["case_1"].sequenced()
    project = Project(tmp_path, host=shutil.copytree(database, tmp_path / "a db"))
    project.run_here(until="embed")
    of_host = [read for read, name in zip(reads, species, strict=True) if name == "host"]
    assert files_with_bases(project.results, reads)
    assert not files_with_bases(project.results, of_host)

    (tmp_path / "a db").rename(tmp_path / "moved")
    with pytest.raises(ReadvecError, match=r"'host' is .*a db, which is not a folder"):
        project.plan()
    project.run_here(until="compare", host="moved")
    assert project.quality()["host_share"].tolist() == [pytest.approx(len(of_host) / len(reads), rel=1e-3), 0]
    assert project.plan().to_embed == []  # finished samples need no database
    with (tmp_path / "moved/hash.k2d").open("r+b") as table:
        table.write(b"other")
    for host in ("moved", None):
        with pytest.raises(ReadvecError, match=r"host is .*, but was database \w{12}"):
            project.plan(host=host)


def test_more_reads_than_kraken_buffers_and_a_fault_among_them(database, tmp_path):
    species, (reads,) = MockSample({"host": 1, "other": 1}, 50_000, "", errors=0).sequenced()
    file = write_fastq(tmp_path / "r.fq", reads)
    manifest, rows = chunked(sample_of(file), host=str(database), trim=False, chunk_bases=10**7)
    assert Counter(species[row["read_index"]] for row in rows).keys() == {"other"}
    assert manifest.reads_dropped["host"] == pytest.approx(species.count("host"), abs=10)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(ReadvecError, match="record 50,000"):
        chunked(sample_of(file), host=str(database), trim=False, chunk_bases=10**7)


def test_a_failed_write_does_not_leave_kraken_waiting(database, tmp_path):
    sample = sample_of(write_fastq(tmp_path / "r.fq", random_sequences([150]) * 100_000))
    before = set(psutil.Process().children())
    with pytest.raises(OSError, match=r"r\.fq") as held:
        chunk_sample(
            sample, tmp_path / "r.fq/chunks", with_defaults(host=str(database), chunk_bases=10**5), 150
        )
    assert held.traceback  # which keeps every frame alive, as at the end of a process
    assert set(psutil.Process().children()) <= before


def test_a_damaged_database_fails_the_sample(database, tmp_path):
    damaged = shutil.copytree(database, tmp_path / "db")
    (damaged / "hash.k2d").write_bytes((damaged / "hash.k2d").read_bytes()[:1000])
    for reads in ([], random_sequences([150] * 2000)):
        with pytest.raises(ReadvecError, match=r"(?s)kraken2 ended with status.*db is damaged"):
            kept(tmp_path, reads, host=str(damaged))


def test_a_missing_kraken2_is_named_before_any_job_and_the_database_sizes_the_job(tmp_path):
    project = Project(tmp_path, host=tmp_path).add_samples(a=[INSERT])
    (tmp_path / "hash.k2d").touch()
    with pytest.raises(ReadvecError, match=r"lacks opts\.k2d, taxo\.k2d"):
        project.plan()
    for name, size in (("opts", 1), ("taxo", 1), ("hash", 8 * 10**9)):
        with (tmp_path / f"{name}.k2d").open("wb") as file:
            file.truncate(size)
    for program in ("bash", "which"):  # Snakemake needs these to start
        (tmp_path / program).symlink_to(shutil.which(program))
    without = {"PATH": str(tmp_path)}
    embed = [*READVEC, "embed", tmp_path / "a.fq.gz", "-o", tmp_path / "a.parquet", "--host", tmp_path]
    for output in (project.run(succeeds=False, env=without), call(*embed, succeeds=False, env=without)):
        assert "error: setting 'host' needs the program kraken2" in output
    assert not project.results.exists()
    request = Sizing(with_defaults(host=str(tmp_path)), KMER_INFO, Size(1e6, 1e4, 1e6, 100)).chunk_reads(1)
    assert 9000 < request.mem_mb < 12_000

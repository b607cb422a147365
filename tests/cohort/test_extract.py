"""`readvec extract`: the way back from a cluster to its reads."""

import gzip
import shutil

import dnaio
import pytest

from helpers import some_reads
from planted import rows_of, top_cluster
from project import Project
from readvec import ReadvecError


def records(*paths):
    return [(read.name, read.sequence, read.qualities) for path in paths for read in dnaio.open(path)]


def test_extract_gives_whole_untrimmed_pairs_after_the_tables_are_gone(planted, tmp_path):
    project, cluster = planted.copy_to(tmp_path / "copy"), top_cluster(planted)["cluster"]
    chosen = rows_of(planted).query(
        f"cluster in ['{cluster}', 'cluster_0'] and sample in ['case_2', 'case_1']"
    )
    shutil.rmtree(project.results / "embeddings")
    (project.folder / "case_3_R1.fastq.gz").unlink()
    asked = (
        "extract",
        "--cluster",
        cluster,
        "--cluster",
        "cluster_0",
        "--sample",
        "case_1",
        "--sample",
        "case_2",
    )
    project.output_of(*asked, "-o", "a.fq.gz", "--mates", "b.fq.gz")
    project.output_of(*asked, "-o", "both.fasta")
    originals = [records(*sorted(project.folder.glob(f"case_[12]_R{mate}*"))) for mate in (1, 2)]
    expected = [[read for read in own if read[0] in set(chosen["read_id"])] for own in originals]
    assert [records(project.folder / name) for name in ("a.fq.gz", "b.fq.gz")] == expected
    assert records(project.folder / "both.fasta") == [
        (*read[:2], None) for pair in zip(*expected, strict=True) for read in pair
    ]
    assert chosen["length"].min() < 150


@pytest.fixture
def lanes(tmp_path):
    """One sample of an interleaved lane, and a lane of single reads that only the slow parser can read."""
    reads = some_reads(60)
    (tmp_path / "mixed.fq").write_text(
        "".join(f"@p{at // 2} {at}\n{r}\n+\n{'I' * len(r)}\n" for at, r in enumerate(reads[:40]))
    )
    (tmp_path / "single.fq").write_text(
        "".join(f"@s{at} é\n{r.lower()}\n+\n{'5' * len(r)}\n\n" for at, r in enumerate(reads[40:]))
    )
    project = Project(tmp_path, clusters=2)
    project.write_sheet(
        ["a", "mixed.fq", "yes"], ["a", "single.fq", ""], header=["sample", "fastq_1", "interleaved"]
    )
    project.run_here(until="compare")
    return project


def test_extract_follows_lanes_and_keeps_single_reads_apart(lanes):
    lanes.output_of("extract", "--cluster", "cluster_1", "-o", "x.fastq", "--mates", "y.fastq")
    wanted = set(rows_of(lanes).query("cluster == 'cluster_1'")["read_id"])
    pairs = [read for read in records(lanes.folder / "mixed.fq") if read[0].split()[0] in wanted]
    assert (records(lanes.folder / "x.fastq"), records(lanes.folder / "y.fastq")) == (pairs[::2], pairs[1::2])
    singles = (lanes.folder / "single.fq").read_text().split("\n\n")[:-1]
    assert (
        (lanes.folder / "x.unpaired.fastq").read_text()
        == "".join(f"{read}\n" for read in singles if read[1:].split()[0] in wanted)
        != ""
    )


def test_extract_refuses_and_writes_nothing(lanes):
    def refuses(message, output="out.fq", cluster="cluster_0"):
        with pytest.raises(ReadvecError, match=message):
            lanes.output_of("extract", "--cluster", cluster, "-o", output)
        assert not [*lanes.folder.glob("out*"), *lanes.folder.glob(".*")]

    refuses("there is no cluster_2; the clusters are cluster_0, cluster_1", cluster="cluster_2")
    refuses("must end in .fastq or .fasta", output="out.txt")
    refuses("mixed.fq is an input", output="mixed.fq")
    sheet = (lanes.folder / "samples.tsv").read_text()
    (lanes.folder / "samples.tsv").write_text(sheet.replace("yes", ""))
    refuses("the sheet gives sample a other files than were embedded")
    (lanes.folder / "samples.tsv").write_text(sheet)
    single = lanes.folder / "single.fq"
    single.write_text(single.read_text()[:-3] + "6\n\n")
    refuses("single.fq is not the file that sample a was embedded from")
    single.unlink()
    refuses("single.fq is needed for sample a, but is not there")


def test_assignments_follow_a_renamed_sample_without_its_table(tmp_path):
    project = Project(tmp_path, clusters=2, keep_embeddings=False).add_samples(a=some_reads(30))
    project.run_here(until="compare")
    project.write_sheet(["b", "a.fq.gz"])
    project.run_here(until="compare")
    project.output_of("extract", "--cluster", "cluster_0", "cluster_1", "-o", "all.fq")
    assert (tmp_path / "all.fq").read_bytes() == gzip.decompress((tmp_path / "a.fq.gz").read_bytes())
    with pytest.raises(ReadvecError, match="a search needs the tables, and those of b are gone"):
        project.output_of("search", "all.fq", "-o", "hits.tsv")

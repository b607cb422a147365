"""Which files of a delivery are used, and how the others are accounted for."""

import gzip

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from deliveries import MOVIE, bases, deliver, found, lanes_in, start, write
from helpers import write_fastq
from packing import bam
from readvec import ReadvecError
from readvec.reads import heads
from readvec.samples.choices import Choices
from readvec.samples.delivery import take_delivery


def test_every_other_file_is_named_with_its_reason(tmp_path):
    reads = deliver(tmp_path / "reads", "a_R{1,2}")
    reasons = {
        "b.tar.gz": "tar -xf",
        "c.zip": "unzip",
        "SRR1.sra": "fasterq-dump",
        "d_R1.fastq.ora": "orad",
        "e.cram": "samtools",
        "f.pod5": "dorado",
        "ref.fasta": "reference",
        "md5.txt": "not a file of reads",
        "._a_R1.fq.gz": "hidden",
    }
    for name in reasons:
        (reads / name).write_text(">chr\nACGT\n")
    (reads / "loop").symlink_to(".")
    (reads / "links").mkdir()
    (reads / "links/a_R1.fq.gz").symlink_to("../a_R1.fq.gz")
    reasons |= {"loop": "the same folder", "links/a_R1.fq.gz": "the same file"}
    output = start(tmp_path)
    rows = [line.split("\t") for line in (tmp_path / "run/config/samples.files.tsv").read_text().splitlines()]
    uses = {file.removeprefix(f"{reads}/"): f"{sample} {use}" for file, sample, use in rows[1:]}
    assert (uses.pop("a_R1.fq.gz"), uses.pop("a_R2.fq.gz")) == ("a first mates", "a second mates")
    assert uses.keys() == reasons.keys()
    for name, reason in reasons.items():
        assert reason in uses[name] and name in output and reason in output


def test_a_folder_of_archives_says_how_to_unpack_them(tmp_path):
    (tmp_path / "reads").mkdir()
    (tmp_path / "reads/SRR1").write_bytes(b"NCBI.sra\x88\x19")
    with pytest.raises(ReadvecError, match=r"holds no FASTQ(?s:.*)fasterq-dump"):
        start(tmp_path)


def test_fasta_alone_is_reads(tmp_path):
    (tmp_path / "reads").mkdir()
    for name in "ab":
        (tmp_path / f"reads/{name}.fasta").write_text(f">{name}_contig\nACGT\n")
    assert found(tmp_path) == {"a": "1", "b": "1"}


@pytest.mark.parametrize(
    ("options", "samples"),
    [
        ("--include x", ["A1-pond", "A2-marsh"]),
        ("--include 'A1*' --include '*/B1*'", ["A1-pond", "B1-creek"]),
        ("--exclude reads/x --exclude '*nclass*'", ["B1-creek"]),
        ("--include '*' --include unclassified", ["A1-pond", "A2-marsh", "B1-creek", "unclassified"]),
        (
            r"--name-pattern '-(?P<sample>[a-z]+)_R(\d)'".replace("pattern ", "pattern="),
            ["creek", "marsh", "pond"],
        ),
        (r"--name-pattern '^(x)/(A\d)'", ["B1-creek", "x_A1", "x_A2"]),
        (r"--name-pattern '^[AB]'", ["A", "B"]),
    ],
)
def test_options(tmp_path, options, samples):
    deliver(
        tmp_path / "reads", "x/A1-pond_R{1,2} x/A2-marsh_R{1,2} y/B1-creek_R{1,2} x/unclassified/unclassified"
    )
    assert sorted(found(tmp_path, options)) == samples


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--exclude b", "matches no file"),
        ("--name-pattern zzz", "matches no file"),
        ("--name-pattern '('", "not a reg"),
    ],
)
def test_a_mistyped_option_is_refused(tmp_path, options, message):
    deliver(tmp_path / "reads", "a")
    with pytest.raises(ReadvecError, match=message):
        start(tmp_path, options)


def test_only_the_beginning_of_a_file_is_read(tmp_path):
    for name, length in {"short": 100, "long": 200_000}.items():
        whole = write_fastq(tmp_path / f"{name}.fq", [bases(name, length)] * (2_000_000 // length))
        (tmp_path / f"reads/{name}.fq.gz").parent.mkdir(exist_ok=True)
        (tmp_path / f"reads/{name}.fq.gz").write_bytes(gzip.compress(whole.read_bytes(), 0)[:-100])
    assert found(tmp_path) == {"long": "1", "short": "1"}


WORDS = [
    "a",
    "b_1",
    "_R1",
    "_R2",
    "_1",
    "_2",
    "_L001",
    "_S1",
    "_trimmed",
    "_raw",
    "_unpaired",
    "_host",
    "P",
    "x/",
]


@given(
    st.dictionaries(
        st.lists(st.sampled_from(WORDS), min_size=1, max_size=4).map("".join), st.integers(0, 7), max_size=6
    )
)
@example({"a": 0, "_unpaired": 1})
@example({"a": 0, "b_1_unpaired": 1})
def test_whatever_the_names_each_file_is_accounted_for_and_no_molecule_counts_twice(
    tmp_path_factory, contents
):
    folder = tmp_path_factory.mktemp("reads")
    held = {folder / f"{name}z.fq".replace("z", "z" * name.endswith("/")): n for name, n in contents.items()}
    for path, number in held.items():
        write(path, f"library{number // 2}", number % 2 + 1)
    try:
        delivery = take_delivery(folder, heads.read_head, Choices())
    except ReadvecError as error:
        assert "--exclude" in str(error) or "--include" in str(error) or "holds no FASTQ" in str(error)
        return
    used = [file for sample in delivery.samples for file in sample.files]
    assert sorted([*used, *delivery.left_out]) == sorted(held)
    libraries = [held[lane.fastq_1] // 2 for sample in delivery.samples for lane in sample.lanes]
    assert len(libraries) == len(set(libraries))


def test_bam_files(tmp_path):
    def write_bam(name, library, flag=4):
        (tmp_path / "reads" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "reads" / name).write_bytes(bam([(f"{library}:0", bases(f"{library} 0 1"))], flag))

    deliver(tmp_path / "reads", "fastq_pass/barcode01/r_0=one a.hifi_reads=a")
    write_bam("bam_pass/barcode01/r_0.bam", "one")
    write_bam("a.hifi_reads.bam", "a")
    write_bam(f"{MOVIE}.ccs.bam", "ccs")
    write_bam(f"{MOVIE}.subreads.bam", "passes")
    write_bam("sorted.bam", "a", flag=0)
    assert "sorted.bam | samtools fastq" in start(tmp_path)
    assert lanes_in(tmp_path / "run/config/samples.tsv") == {
        "barcode01": "1",
        "a.hifi_reads": "1",
        MOVIE: "1",
    }

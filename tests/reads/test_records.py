import bz2
import gzip
import io
import lzma
import textwrap

import pytest
from Bio import SeqIO
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import call, fastq_text, sample_of, some_reads, write_fastq
from packing import bam, bgzip, tar, zipped, zstd
from readvec import ReadvecError
from readvec.reads import records
from readvec.reads.lanes import SampleReads
from readvec.reads.records import ReadsFile
from readvec.samples.mates import are_mates

READS = some_reads(300)
TEXT = fastq_text(READS).encode()
EXPECTED = [(f"r{at}", read) for at, read in enumerate(READS)]


@pytest.fixture(params=[1000, records.BATCH_BASES])
def parse(tmp_path, monkeypatch, request):
    monkeypatch.setattr(records, "BATCH_BASES", request.param)

    def parse(content, name="reads.fastq.gz"):
        (tmp_path / name).write_bytes(content)
        rows = [row for batch in ReadsFile(tmp_path / name).batches() for row in batch.to_pylist()]
        return [(row["read_id"], row["sequence"]) for row in rows]

    return parse


def wrapped(text):
    return "\n".join(textwrap.wrap(text, 60))


CODECS = [gzip.compress, bgzip, bz2.compress, lzma.compress, zstd]


@pytest.mark.parametrize("compress", [bytes, *CODECS])
@pytest.mark.parametrize("name", ["reads.fastq.gz", "reads.fasta", "reads"])
def test_any_compression_in_several_members_under_any_name(parse, compress, name):
    assert parse(compress(TEXT[:5000]) + compress(b"") + compress(TEXT[5000:]), name) == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace(b"\n", b"\r\n"),
        TEXT.rstrip(),
        TEXT + b"\n\n\n\n",
        b"\xef\xbb\xbf\n" + TEXT,
        TEXT.lower().replace(b"t", b"u"),
        TEXT.replace(b"@r200\n", "@r200 Côte\n".encode()),
        TEXT.replace(b"@r200\n", "@r200 Côte\n".encode("latin-1")),
        TEXT.replace(b"@r7\n", b"@r7\tRG:Z:x y\n"),
        "".join(
            f"@{name}\n{wrapped(read)}\n+{name}\n{wrapped('@' * len(read))}\n" for name, read in EXPECTED
        ).encode(),
        "".join(f">{name} note\n{wrapped(read)}\n\n" for name, read in EXPECTED).encode(),
        "".join(f">{name} é\r\n{read}\r\n" for name, read in EXPECTED).encode(),
        bam(EXPECTED),
    ],
    ids=range(12),
)
def test_ordinary_forms(parse, content):
    assert parse(content) == EXPECTED


@pytest.mark.parametrize("content", [b"", b"\n", gzip.compress(b"", mtime=0)])
def test_no_reads_is_a_warning(parse, content, caplog):
    assert parse(content) == []
    assert "holds no reads" in caplog.text


@given(
    st.lists(
        st.tuples(st.text("a1:/@+é", min_size=1, max_size=5), st.text("ACGTacgtUuNRYKMSWBDHVn", max_size=130))
    ),
    st.sampled_from([25, 1000]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_agrees_with_biopython(parse, reads, width, newline):
    def lines(text):
        return "\n".join(textwrap.wrap(text, width))

    text = "".join(
        f"@{name} x\n{lines(read)}\n+\n{lines(('@+I' * 50)[: len(read)])}\n" for name, read in reads
    )
    meant = str.maketrans("URYKMSWBDHV", "TNNNNNNNNNN")
    expected = [(r.id, str(r.seq).upper().translate(meant)) for r in SeqIO.parse(io.StringIO(text), "fastq")]
    assert parse(text.replace("\n", newline).encode()) == expected


@pytest.mark.parametrize("compress", CODECS)
@settings(max_examples=15)
@given(share=st.floats(0.01, 0.9999))
def test_a_cut_archive_never_passes(parse, compress, share):
    whole = compress(TEXT)
    with pytest.raises(ReadvecError, match=r"reads.fastq.gz, record \d+: the file is (truncated|damaged)"):
        parse(whole[: int(share * len(whole))])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(TEXT)[:6000], r"record 1\d\d: the file is truncated"),
        (gzip.compress(TEXT)[:-8] + bytes(8), "damaged.*CRC"),
        (bgzip(TEXT)[:-28], "record 301: .*bgzip end block"),
        (TEXT[:-10], "record 300: "),
        (
            TEXT.replace(READS[250].encode(), b"AC-" + READS[250][3:].encode()),
            "record 251: in read r250, '-' at position 3",
        ),
        (TEXT.replace(b"@r9\n", b"r9\n"), "record 9: "),
        (b">protein\nMKLE\n", "record 1: .*'L' at position 3 is not a base"),
        (bam(EXPECTED, flag=0), "aligned or paired"),
    ],
    ids=range(8),
)
def test_damage_names_the_file_and_the_record(parse, content, message):
    with pytest.raises(ReadvecError, match=message) as raised:
        parse(content)
    assert "reads.fastq.gz" in str(raised.value)


@pytest.mark.parametrize("bases", [3001, 70_000_000])
def test_a_record_past_the_limit_is_refused(parse, monkeypatch, bases):
    monkeypatch.setattr(records, "MAX_RECORD_BASES", 3000)
    with pytest.raises(ReadvecError, match="record 2: the record is longer than 3,000 bases"):
        parse(b">a\n" + b"A" * 3000 + b"\n>b\n" + b"A" * bases + b"\n")


@pytest.mark.parametrize(
    ("compress", "at"),
    [
        *((codec, 0) for codec in CODECS),
        *((c, at) for c in (bz2.compress, lzma.compress) for at in (5, 11, 40)),
    ],
)
def test_damage_near_the_start_of_a_later_stream(parse, compress, at):
    cut = TEXT.index(b"@r100\n")
    later = bytearray(compress(TEXT[cut:]))
    later[at] ^= 0x55
    with pytest.raises(ReadvecError, match=r"record \d+: the file is (damaged|truncated)"):
        parse(compress(TEXT[:cut]) + later)


def test_xz_may_pad_its_streams(parse):
    assert parse(lzma.compress(TEXT[:5000]) + bytes(8) + lzma.compress(TEXT[5000:]) + bytes(4)) == EXPECTED


def test_a_dot_is_an_n(parse):
    assert parse(b"@a\nA.Ct.\n+\nIIIII\n") == [("a", "ANCTN")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(tar(TEXT)), "a tar archive; unpack it with: tar -xf"),
        (gzip.compress(gzip.compress(TEXT)), "gzip inside gzip"),
        (bz2.compress(gzip.compress(TEXT)), "gzip inside bzip2"),
        (zipped(TEXT), "a zip archive"),
        (b"NCBI.sra\x88\x19\x03\x05", "an SRA archive.*fasterq-dump"),
        (b"@HD\tVN:1.6\nr\t4\t*\n", "a SAM file"),
        (b"<html>404</html>", "a web page"),
        (TEXT.decode().encode("utf-16"), "text in UTF-16"),
        (
            b"# notes\nnothing here\n",
            "not FASTQ, FASTA or unaligned BAM, but text that starts with '# notes'",
        ),
        (bytes(range(256)), "not FASTQ, FASTA or unaligned BAM, but binary data"),
    ],
    ids=range(10),
)
def test_a_refusal_says_what_the_file_is(parse, content, message):
    with pytest.raises(ReadvecError, match=f"reads.fastq.gz is {message}") as raised:
        parse(content)
    assert "\\x" not in str(raised.value)


@pytest.mark.parametrize("name", ["my reads.fastq.gz", "my reads.fastq.gz.gz"])
def test_the_command_in_a_refusal_unpacks_the_file(parse, tmp_path, name):
    with pytest.raises(ReadvecError) as raised:
        parse(gzip.compress(gzip.compress(TEXT)), name)
    call("sh", "-c", str(raised.value).partition("with: ")[2])
    assert [gzip.decompress(path.read_bytes()) for path in tmp_path.glob("*.fastq.gz*")] == [TEXT]


@pytest.mark.parametrize(
    ("one", "two", "are_a_pair"),
    [
        ("M1:7:15356:1498.1:N:0:15#0/1", "M1:7:15356:1498.2:N:0:15#0/2", True),
        ("M1:7:6027:10001:N:0:CAAC+GTAC#0/1", "M1:7:6027:10002:N:0:CAAC+GTAC#0/2", True),
        ("SRR31.7.7.length=142#0/1", "SRR31.7.7.length=98#0/2", True),
        ("SRR31.7.1.7.length=142#0/1", "SRR31.7.2.7.length=142#0/2", True),
        ("x#0/1", "x#0/2", True),
        ("M1:7:15356:1498.1:N:0:15#0/1", "M1:7:15356:1499.2:N:0:15#0/2", False),
        ("M1:7:15356:1498.2:N:0:15#0/2", "M1:7:15356:1498.1:N:0:15#0/1", False),
        ("SRR31.7.7.length=142#0/1", "SRR31.8.8.length=142#0/2", False),
    ],
)
def test_the_mates_names_that_kneaddata_writes(tmp_path, one, two, are_a_pair):
    files = [write_fastq(tmp_path / f"{at}.fq", ["ACGT"], [name]) for at, name in enumerate([one, two])]
    assert are_mates(one, two) == are_a_pair
    if are_a_pair:
        assert [batch["read_id"].to_pylist() for batch in SampleReads(sample_of(*files))] == [[one, two]]
    else:
        with pytest.raises(ReadvecError, match="out of step"):
            list(SampleReads(sample_of(*files)))

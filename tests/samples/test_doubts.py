"""Deliveries that are refused, and the options that settle each doubt."""

import gzip
import re
import shutil

import pytest

from deliveries import NANOPORE, deliver, found, start, write
from readvec import ReadvecError


def ways_out(folder, message):
    """What each of the refusal's options makes of the delivery."""
    with pytest.raises(ReadvecError, match=message) as raised:
        start(folder)
    assert not (folder / "run").exists()
    outcomes = []
    for options in re.findall(r"^ +to .*?: (--.*)", str(raised.value), re.MULTILINE):
        outcomes.append(" ".join(f"{name}={lanes}" for name, lanes in sorted(found(folder, options).items())))
        shutil.rmtree(folder / "run")
    return outcomes


@pytest.mark.parametrize(
    ("files", "message", "outcomes"),
    [
        (
            "run1/a_S1_L001_R{1,2}_001 run2/a_S1_L002_R{1,2}_001 run1/b_S2_L001_R{1,2}_001 "
            "run2/b_S2_L002_R{1,2}_001",
            "a is in several folders(?s:.*)The same holds for b",
            ["a=2 b=2", "a=2 b=2", "a=22 b=22", "run1_a=2 run1_b=2 run2_a=2 run2_b=2"],
        ),
        (
            "x/a x/a_2 y/a",
            "a is in several folders",
            ["a=1 a_2=1", "a=1 a_2=1", "a=11 a_2=1", "x_a=1 x_a_2=1 y_a=1"],
        ),
        (
            "x/barcode01/r_0 y/barcode01/r_0",
            "barcode01 is in several folders",
            ["barcode01=1", "barcode01=1", "barcode01=11", "x_barcode01=1 y_barcode01=1"],
        ),
        (
            "a_S1_L001_R1_001 a_S2_L002_R1_001",
            "several sample numbers",
            ["a=1", "a=1", "a=11", "a_S1=1 a_S2=1"],
        ),
        ("a_run1_R{1,2} a_run2_R{1,2}", "several runs", ["a=2", "a=2", "a=22", "a_run1=2 a_run2=2"]),
        (
            "0a1b2c3d_barcode01 9f8e7d6c_barcode01",
            "several runs",
            ["barcode01=1", "barcode01=1", "barcode01=11", "0a1b2c3d_barcode01=1 9f8e7d6c_barcode01=1"],
        ),
        ("a_R{1,2} b_R1", "b_R1.fq.gz: it may have lost its mate", ["a=2", "a=2 b=1"]),
        ("a_L001_R{1,2} a_L002_R1", "a_L002_R1.fq.gz: it may have lost its mate", ["a=2", "a=21"]),
        ("SRR1_{1,2} SRR2_1", "SRR2_1.fq.gz: it may have lost its mate", ["SRR1=2", "SRR1=2 SRR2_1=1"]),
        ("a_R{1,2} a_rest", "may be a sample, or a part of a", ["a=2", "a=2 a_rest=1", "a=21"]),
        ("a_R{1,2} a_L002_R{1,2}", "with and without a lane", ["a=2", "a=2", "a=22"]),
        ("a_R{1,2} a_{1,2}P", "several files for one lane", ["a=2", "a=2", "a=22"]),
        ("a b_R2", "first mates are missing", ["a=1", "a=1 b=1"]),
        ("a_{1,2}P b_1U", "the sample's pairs are missing", ["a=2", "a=2 b=1"]),
        (
            "a soil_R1 soil_R2",
            "named like mates, but they are out of step",
            ["a=1", "a=1 soil_R1=1 soil_R2=1"],
        ),
        (
            "raw/a_R{1,2}=a raw/b_R{1,2}=b clean/a_R{1,2}=a clean/b_R{1,2}=b",
            "a is here in several copies",
            ["a=2 b=2", "a=2 b=2"],
        ),
        ("a_R{1,2}=a a_{1,2}P=a a_1U b_R{1,2}", "a is here in several copies", ["a=21 b=2", "a=2 b=2"]),
        ("a_R{1,2} a_R{1,2}_trimmed", "a is here in several copies", ["a=2", "a=2"]),
        ("a_raw_{1,2}=a a_clean_{1,2}=a", "a is here in several copies", ["a=2", "a=2"]),
        ("a_R{1,2}=a a_R{1,2}.fastq=a", "a is here in several copies", ["a=2", "a=2"]),
        ("a_L001_R{1,2}=a a_L002_R{1,2} a_R{1,2}=a", "a is here in several copies", ["a=22", "a=2"]),
        ("a_R{1,2}=a renamed_{1,2}=a", "a, renamed hold the same reads", ["a=2", "renamed=2"]),
        ("a.classified_{1,2} a.unclassified_{1,2}", "a is here in several copies", ["a=2", "a=2"]),
        ("p/{forward,reverse} p/barcodes", "has not been split into samples", ["p=2"]),
    ],
    ids=range(24),
)
def test_a_refusal_gives_the_options_that_settle_it(tmp_path, files, message, outcomes):
    deliver(tmp_path / "reads", files)
    assert ways_out(tmp_path, message) == outcomes


def test_chunks_without_a_barcode_may_be_one_sample(tmp_path):
    deliver(tmp_path / "reads", "a_x a_y b", header=NANOPORE)
    assert ways_out(tmp_path, "may be one sample") == ["b=1", "a=11 b=1", "a_x=1 a_y=1 b=1"]


def test_a_file_of_several_barcodes_is_not_a_sample(tmp_path):
    deliver(tmp_path / "reads", "calls", header=NANOPORE + " barcode=barcode0{n}")
    deliver(tmp_path / "reads", "b")
    assert ways_out(tmp_path, "demultiplex it first") == ["b=1", "b=1 calls=1"]


@pytest.mark.parametrize("header", ["{library}:{n}", "{n}"])
def test_a_cleaned_copy_under_another_name(tmp_path, header):
    write(tmp_path / "reads/A07.fq", "a", numbers=range(100), header=header)
    write(
        tmp_path / "reads/pond.fq",
        "a",
        numbers=range(7, 100, 3),
        length=60 if header == "{n}" else 41,
        header=header,
    )
    assert ways_out(tmp_path, "hold the same reads") == ["A07=1", "pond=1"]


def test_mates_that_are_out_of_step(tmp_path):
    write(deliver(tmp_path / "reads", "a_1=a b") / "a_2.fq.gz", "a", 2, [0, 1, 3])
    assert ways_out(tmp_path, "out of step at read 3, where a:2 meets a:3") == ["b=1"]


def test_a_file_of_no_bytes_is_refused_and_one_of_no_reads_is_not(tmp_path):
    reads = deliver(tmp_path / "reads", "a_L001_R{1,2} a_L002_R{1,2}")
    deliver(reads, "blank_R{1,2}", numbers=[])
    for name in ("a_L002_R1", "a_L002_R2", "a_L001_R1_unpaired"):
        (reads / f"{name}.fq.gz").write_bytes(b"")
    assert ways_out(tmp_path, "a_L002_R1.fq.gz and a_L002_R2.fq.gz have 0 bytes") == [
        "a=2 blank=2",
        "a=22 blank=2",
    ]


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("b.fq.gz.gz", gzip.compress, "gzip inside gzip; unpack it once with: gzip -d"),
        ("b.fq.gz", lambda content: content[:-20], "damaged"),
        ("b.fq.gz", lambda content: b"<html>", "a web page"),
        ("b.fq.gz.part", bytes, "download has not finished"),
    ],
)
def test_a_spoilt_file_is_refused(tmp_path, name, spoil, message):
    content = write(tmp_path / "b.fq.gz", "b").read_bytes()
    (deliver(tmp_path / "reads", "a") / name).write_bytes(spoil(content))
    assert ways_out(tmp_path, f"{name}: .*{message}") == ["a=1"]


def test_a_broken_link_is_refused(tmp_path):
    (deliver(tmp_path / "reads", "a") / "b.fq.gz").symlink_to("gone")
    assert ways_out(tmp_path, "b.fq.gz: it is not a file that can be read") == ["a=1"]


def test_mates_under_unrelated_names_are_not_paired_in_silence(tmp_path):
    write(tmp_path / "reads/pond_R1.fq", "a", 1)
    write(tmp_path / "reads/marsh_R2.fq", "a", 2)
    with pytest.raises(ReadvecError, match=r"marsh_R2\.fq: it holds second mates"):
        start(tmp_path)

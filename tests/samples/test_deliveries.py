"""Which files of a delivery make up which sample."""

import gzip
import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deliveries import bases, deliver, found, lanes_in, start, write
from helpers import write_fastq
from packing import bam
from readvec import ReadvecError
from readvec.reads import heads
from readvec.samples.choices import Choices
from readvec.samples.delivery import take_delivery
from readvec.samples.sheet import read_sheet, unfold

RUN_ID = "0123456789abcdef0123456789abcdef01234567"
MOVIE = "m84000_240101_120000_s1"
PLAIN = "{library}_{n}"  # a header that does not say which mate it is


def illumina(lane=1, index="ACGTACGT", tile=1101, cell="HAAAADSX7", x=1):
    return f"A01:7:{cell}:{lane}:{tile}:{x}:{{n}} {{mate}}:N:0:{index}"


LAYOUTS = {
    "bcl2fastq": (
        "a_S1_L001_R{1,2}_001 a_S1_L002_R{1,2}_001 a_S1_L001_I1_001 Undetermined_S0_L001_R{1,2}_001 "
        "p/x_R1_S2_S19_R{1,2}_001",
        {"a": "22", "x_R1_S2": "2"},
        3,
    ),
    "CASAVA's chunks": ("Sample_a/a_L001_R{1,2}_001 Sample_a/a_L001_R{1,2}_002", {"a": "22"}, 0),
    "BaseSpace": ("a_L001-ds.0a1b/a_S1_L001_R{1,2}_001 a_L002-ds.9f2c/a_S1_L002_R{1,2}_001", {"a": "22"}, 0),
    "a folder per lane": ("lane1/a_R{1,2} lane2/a_R{1,2}", {"a": "22"}, 0),
    "a folder per mate": ("R{1,2}/a R{1,2}/b_R{1,2}", {"a": "2", "b": "2"}, 0),
    "a folder per sample": ("a/R{1,2} b/fastq/reads_{1,2} c/{forward,reverse}", dict.fromkeys("abc", "2"), 0),
    "Element": (
        "Samples/p/a/a_L1_R{1,2} Samples/p/a/a_L2_R{1,2} Samples/p/a/a_L1_I1 Samples/PhiX/PhiX_R{1,2} "
        "Samples/Unassigned/Unassigned_R{1,2}",
        {"a": "22"},
        5,
    ),
    "MGI": (
        "L01/V350012345_L01_57_{1,2} L02/V350012345_L02_57_{1,2} L01/V350012345_L01_2_{1,2} "
        "L01/V350012345_L01_undecoded_{1,2}",
        {"V350012345_57": "22", "V350012345_2": "2"},
        2,
    ),
    "BGI": (
        "a/V350012345_L01_57_{1,2} a/V350099999_L03_57_{1,2} b/V350012345_L01_58_{1,2}",
        {"a": "22", "b": "2"},
        0,
    ),
    "Novogene": (
        "01.RawData/a/a_EKDN240000001-1A_HAAAADSX7_L1_{1,2} "
        "01.RawData/a/a_EKDN240000001-1A_22ABCDLT3_L4_{1,2} "
        "01.RawData/b_2/b_2_FDSW202345678-1r_HAAAADSX7_L1_{1,2}",
        {"a": "22", "b_2": "2"},
        0,
    ),
    "Eurofins": ("NG-1_a_lib12_78_1_{1,2} NG-1_a_lib12_79_2_{1,2}", {"NG-1_a": "22"}, 0),
    "SRA": ("SRR1_{1,2} SRR1 SRR2", {"SRR1": "21", "SRR2": "1"}, 0),
    "fetchngs": ("SRX01_SRR01_{1,2} SRX01_SRR02_{1,2}", {"SRX01": "22"}, 0),
    "numbered pairs": (
        "s_1_{1,2} s_2_{1,2} m_1_{1,2}.clean h_{1,2}_subset",
        {"h": "2", "s_1": "2", "s_2": "2", "m_1": "2"},
        0,
    ),
    "numbered samples": (
        "m_1 m_2 m_3 n_1_trimmed n_2_trimmed",
        dict.fromkeys(["m_1", "m_2", "m_3", "n_1", "n_2"], "1"),
        0,
    ),
    "mates in words": (
        "a{F,R} b_{F,R}_filt c_{forward,reverse} d_R{1,2}_ e.read{1,2} f_r{1,2} g_R{1,2}_mytool day_1",
        dict.fromkeys("abcdefg", "2") | {"day_1": "1"},
        0,
    ),
    "mates that only their reads tell": ("pond_{x,y} marsh-{5p,3p}", {"pond": "2", "marsh": "2"}, 0),
    "no known extension": ("s_7_{1,2}_sequence.txt.gz a.pair{1,2}.truncated.gz", {"s_7": "2", "a": "2"}, 0),
    "split files": (
        "a_R{1,2}.part_001 a_R{1,2}.part_002 0001.b_R{1,2} 0002.b_R{1,2}",
        {"a": "22", "b": "22"},
        0,
    ),
    "Trimmomatic": (
        "a_{1,2}P a_1U a_2U b_R{1,2}_paired b_R1_unpaired b_R2_unpaired "
        "c_S1_L001_R1_001_{1,2}P c_S1_L002_R1_001_{1,2}P c_S1_L002_R1_001_1U",
        {"a": "211", "b": "211", "c": "221"},
        0,
    ),
    "Trim Galore": (
        "a_S1_R{1,2}_001_val_{1,2} a_S1_R1_001_unpaired_1 SRR12345_{1,2}_val_{1,2} SRR12345_2_unpaired_2",
        {"a": "21", "SRR12345": "21"},
        0,
    ),
    "fastp": ("a_{1,2}.fastp a_failed a_merged.fastp a_unpaired", {"a": "211"}, 1),
    "other words for the same": (
        "a_{1,2}_P a_1_U b_{1,2} b_2un paired_c_R{1,2} unpaired_c_R1 d_R{1,2}_pe d_R1_se "
        "e_good_out_R{1,2} e_single_out_R1 e_bad_out_R1 f_{1,2}.fastp f.merged",
        dict.fromkeys("abcdef", "21"),
        1,
    ),
    "other marks for lanes": (
        "a.L001.R{1,2} a.L002.R{1,2} lane1_b_R{1,2} lane2_b_R{1,2} c_R{1,2}_aa c_R{1,2}_ab d_R{1,2}_L001 "
        "d_R{1,2}_L002 12345_1#7_{1,2} 12345_2#7_{1,2} 12345_1#0_{1,2}",
        dict.fromkeys([*"abcd", "12345#7"], "22"),
        2,
    ),
    "pairs are not leftovers": (
        "site_SE_R{1,2} plot_U1_R{1,2} plot_U2_R{1,2} cell_single_R{1,2} lima_PE_R{1,2}",
        dict.fromkeys(["site_SE", "plot_U1", "plot_U2", "cell_single", "lima_PE"], "2"),
        0,
    ),
    "nor are single reads": (
        "site site_SE plot_U1 plot_U2",
        dict.fromkeys(["site", "site_SE", "plot_U1", "plot_U2"], "1"),
        0,
    ),
    "FLASH": ("a.extendedFrags a.notCombined_{1,2}", {"a": "21"}, 0),
    "PEAR": ("a.assembled a.unassembled.{forward,reverse} a.discarded", {"a": "21"}, 1),
    "AdapterRemoval": (
        "a.pair{1,2}.truncated.gz a.collapsed.gz a.collapsed.truncated.gz a.singleton.truncated.gz "
        "a.discarded.gz",
        {"a": "2111"},
        1,
    ),
    "Hostile": ("a_{1,2}.clean_{1,2} m_1.clean_{1,2} m_2.clean_{1,2}", {"a": "2", "m_1": "2", "m_2": "2"}, 0),
    "Hostile on lanes": ("b_S2_L001_R{1,2}_001.clean_{1,2} b_S2_L002_R{1,2}_001.clean_{1,2}", {"b": "22"}, 0),
    "kneaddata": (
        "a_R1_kneaddata_paired_{1,2}=a a_R1_kneaddata_unmatched_1 a_R1_kneaddata_unmatched_2 "
        "a_R1_kneaddata.trimmed.{1,2}=a a_R1_kneaddata.repeats.removed.{1,2}=a "
        "a_R1_kneaddata_hg38_bowtie2_paired_contam_{1,2} b_kneaddata.trimmed",
        {"a": "211", "b": "1"},
        6,
    ),
    "host filters": (
        "a_host_R{1,2} a_nonhost_R{1,2} b_host_removed_R{1,2} b_human_R{1,2} c.unmapped_{1,2} "
        "d_R{1,2} d_contam",
        dict.fromkeys("abcd", "2"),
        5,
    ),
    "a folder of host reads": ("host/a_R{1,2} decontam/a_R{1,2}", {"a": "2"}, 2),
    "names that only sound like a tool's": (
        "graft_failed_R{1,2} graft_ok_R{1,2} coral_host_R{1,2} soil_contam_R{1,2} control_R{1,2} "
        "milk_raw_R{1,2} "
        "water_R{1,2} water_filtered_R{1,2} plot_I1",
        dict.fromkeys(
            [
                "graft_failed",
                "graft_ok",
                "coral_host",
                "soil_contam",
                "control",
                "milk_raw",
                "water",
                "water_filtered",
            ],
            "2",
        )
        | {"plot_I1": "1"},
        0,
    ),
    "MinKNOW": (
        "fastq_pass/barcode01/r_1 fastq_pass/barcode01/r_2 "
        "fastq_pass/pond/FAX12345_pass_pond_0a1b2c3d_0a1b2c3d_0 "
        "fastq_pass/unclassified/r_0 fastq_fail/barcode01/r_0",
        {"barcode01": "11", "pond": "1"},
        2,
    ),
    "MinKNOW without barcodes": (
        "a/20250603_1201_3E_PAA12345_e05460c6/fastq_pass/PAA12345_pass_e05460c6_0a1b2c3d_0 "
        "a/20250603_1201_3E_PAA12345_e05460c6/fastq_pass/PAA12345_pass_e05460c6_0a1b2c3d_1",
        {"a": "11"},
        0,
    ),
    "MinKNOW's files in one folder": (
        "FAX12345_pass_barcode01_0a1b2c3d_0 FAX12345_pass_barcode01_0a1b2c3d_1 "
        "FAX12345_pass_barcode02_0a1b2c3d_0 "
        "FAX12345_fail_barcode01_0a1b2c3d_0 FAX12345_pass_unclassified_0a1b2c3d_0",
        {"barcode01": "11", "barcode02": "1"},
        2,
    ),
    "joined by hand": ("fastq_pass/pond fastq_pass/marsh", {"pond": "1", "marsh": "1"}, 0),
    "Guppy": (
        f"a/pass/fastq_runid_{RUN_ID}_0_0 a/pass/fastq_runid_{RUN_ID}_1_0 a/fail/fastq_runid_{RUN_ID}_0_0",
        {"a": "11"},
        1,
    ),
    "Dorado": (
        f"{RUN_ID}_SQK-NBD114-24_barcode01 {RUN_ID}_SQK-NBD114-24_barcode02 {RUN_ID}_unclassified",
        {"barcode01": "1", "barcode02": "1"},
        1,
    ),
    "Revio": (
        f"1_A01/hifi_reads/{MOVIE}.hifi_reads.bc2001 1_A01/hifi_reads/{MOVIE}.hifi_reads.bc2002 "
        f"1_A01/hifi_reads/{MOVIE}.hifi_reads.unassigned 1_A01/fail_reads/{MOVIE}.fail_reads.bc2001",
        {"bc2001": "1", "bc2002": "1"},
        2,
    ),
    "PacBio cells in a sample's folder": (
        f"a/{MOVIE}.hifi_reads.bc2001 a/m84000_240202_120000_s2.hifi_reads.bc2001",
        {"a": "11"},
        0,
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("how", [{}, {"header": PLAIN}], ids=["marked", "unmarked"])
def test_layouts(tmp_path, layout, how):
    files, samples, not_used = LAYOUTS[layout]
    delivery = take_delivery(deliver(tmp_path / "reads", files, **how), heads.read_head)
    unfolded = {
        s.name: "".join(str(len(part.files)) for x in s.lanes for part in unfold(x)) for s in delivery.samples
    }
    assert unfolded == samples
    assert len(delivery.left_out) == not_used


def test_reads_that_are_only_numbered_are_no_evidence_of_copies_or_mates(tmp_path):
    deliver(tmp_path / "reads", "a_L001_R{1,2} a_L002_R{1,2} b_{1,2} c d", header="read{n}")
    assert found(tmp_path) == {"a": "22", "b": "2", "c": "1", "d": "1"}


@pytest.mark.parametrize(
    ("header", "mate", "count", "lanes"),
    [
        ("{library}:{n} {mate}:N:0:1", 12, 3, "i"),
        ("{library}_{n}/{mate}", 12, 1, "i"),
        ("SRR1.{n}.{mate}", 12, 60, "i"),
        (PLAIN, 12, 3, "i"),
        ("SRR1.{n}", 1, 2, "1"),
        ("SRR1.{n}", 1, 60, "1"),
        ("read", 1, 4, "1"),
    ],
)
def test_interleaving(tmp_path, header, mate, count, lanes):
    write(tmp_path / "reads/a.fq", "a", mate, range(1, count + 1), header=header)
    assert found(tmp_path) == {"a": lanes}


@pytest.mark.parametrize(
    ("names", "umi"), [("a_R1 a_R2 a_R3", 1), ("a_1 a_2 a_3", 0), ("a_R1 a_R2 a_tags", 2)]
)
def test_a_short_third_read_is_an_index(tmp_path, names, umi):
    files = [tmp_path / f"reads/{name}.fq" for name in names.split()]
    for at, file in enumerate(files):
        write(file, "a", at + 1, length=9 if at == umi else 60, header=PLAIN)
    assert "index or UMI reads" in start(tmp_path)
    assert read_sheet(tmp_path / "run/config/samples.tsv")[0].files == files[:umi] + files[umi + 1 :]


NANOPORE = "{library}-{n} runid=" + RUN_ID


@pytest.mark.parametrize(
    ("headers", "samples"),
    [
        ({"a_1": illumina(1), "a_2": illumina(2)}, {"a": "22"}),
        ({"HAAAADSX7_3_a": illumina(3), "HBBBBDSX7_1_a": illumina(cell="HBBBBDSX7")}, {"a": "22"}),
        ({"a_aa": illumina(), "a_ab": illumina(tile=2204)}, {"a": "22"}),
        ({"a_aa": illumina(index=7), "a_ab": illumina(index=7, tile=2204)}, {"a": "22"}),
        ({"a_1": illumina(1, index=1), "a_2": illumina(2, index=1)}, {"a_1": "2", "a_2": "2"}),
        ({"a_1": illumina(1), "a_2": illumina(2, "TTGGCCAA")}, {"a_1": "2", "a_2": "2"}),
        (
            {"a_1": illumina(x=1), "a_2": illumina(x=2)},
            {"a_1": "2", "a_2": "2"},
        ),  # split by an inline barcode
        ({"pond": illumina(1), "marsh": illumina(2)}, {"pond": "2", "marsh": "2"}),
        ({"a_L1": illumina(1), "a_L2": illumina(2)}, {"a": "22"}),
        (
            {"worm_L1": illumina(x=1), "worm_L2": illumina(1, "TTGGCCAA", x=2)},
            {"worm_L1": "2", "worm_L2": "2"},
        ),
    ],
)
def test_headers_tell_lanes_from_samples(tmp_path, headers, samples):
    for name, header in headers.items():
        deliver(tmp_path / "reads", name + "_R{1,2}", header=header)
    assert found(tmp_path) == samples


def test_nanopore_chunks_go_by_their_barcode(tmp_path):
    for name, barcode in {"a_0": 1, "a_1": 1, "a_2": 1, "b_1": 2, "b_2": 3}.items():
        deliver(tmp_path / "reads", name, header=f"{NANOPORE} barcode=barcode0{barcode}")
    assert found(tmp_path) == {"a": "111", "b_1": "1", "b_2": "1"}


def test_a_qiime_export_goes_by_its_manifest(tmp_path):
    deliver(tmp_path / "reads", "a_1_{0,1}_L001_R{1,2}_001 b_2_L001_R{1,2}_001")
    (tmp_path / "reads/MANIFEST").write_text(
        "sample-id,filename,direction\na_1,a_1_0_L001_R1_001.fq.gz,forward\nb,b_2_L001_R1_001.fq.gz,forward\n"
    )
    assert found(tmp_path) == {"a_1": "2", "b": "2"}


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


def test_mates_under_unrelated_names_are_not_paired_in_silence(tmp_path):
    write(tmp_path / "reads/pond_R1.fq", "a", 1)
    write(tmp_path / "reads/marsh_R2.fq", "a", 2)
    with pytest.raises(ReadvecError, match=r"marsh_R2\.fq: it holds second mates"):
        start(tmp_path)

"""Which files of a delivery make up which sample."""

import pytest

from deliveries import MOVIE, NANOPORE, RUN_ID, deliver, found, start, write
from readvec.reads import heads
from readvec.samples.delivery import take_delivery
from readvec.samples.sheet import read_sheet, unfold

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

import csv
import datetime
import io
import re

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from helpers import write_fastq
from readvec import ReadvecError
from readvec.samples.names import name_problem
from readvec.samples.sample import Lane, Sample
from readvec.samples.sheet import Sheet, read_sheet

CLEAN = "sample\tfastq_1\tfastq_2\tsite\nCôte 2\ta_R1.fq\ta_R2.fq\tgut\n007\tb.fq\t\tNA\n"


@pytest.fixture
def read(tmp_path):
    for name in ("a_R1", "a_R2", "b", "c", "run1/x", "run2/x", "my reads/a b", "c_R1", "s_1", "s_2"):
        write_fastq(tmp_path / f"{name}.fq", ["ACGT"])

    def read(text, encoding="utf-8"):
        (tmp_path / "sheet.txt").write_bytes(text.encode(encoding))
        return read_sheet(tmp_path / "sheet.txt")

    return read


@pytest.fixture
def expected(tmp_path):
    return [
        Sample("Côte 2", (Lane(tmp_path / "a_R1.fq", tmp_path / "a_R2.fq"),), {"site": "gut"}),
        Sample("007", (Lane(tmp_path / "b.fq"),), {"site": "NA"}),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", "\t,;")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_as_excel_saves_it(read, expected, encoding, delimiter, newline):
    assert read(CLEAN.replace("\t", delimiter).replace("\n", newline), encoding) == expected


def test_a_macintosh_csv_is_refused_where_its_accents_would_come_out_wrong(read):
    with pytest.raises(ReadvecError, match="save it as CSV UTF-8"):
        read(CLEAN.replace("\n", "\r"), "mac_roman")


@pytest.mark.parametrize(
    "text",
    [
        "Run 12, March\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace("\t", ";"),
        '# sample, fastq_1, "fastq_2\n' + CLEAN + '# old\t"x.fq\n',
        CLEAN.replace("\n", "\n\n\t\t\t\n"),
        CLEAN.replace("\t", " \t ").replace("\n", "\u00a0\n"),
        CLEAN.replace("\n", "\t\t\n"),
        "".join("\t" + line for line in CLEAN.splitlines(keepends=True)),
        CLEAN.rstrip(),
        CLEAN.replace("Côte 2", "Co\u0302te\u00a02"),
        CLEAN.replace("\t", ", ").replace("Côte 2", '"Côte 2"'),
        CLEAN.replace("sample\tfastq_1\tfastq_2", "Sample ID\tFQ1\tfq2"),
        CLEAN.replace("sample\tfastq_1\tfastq_2", "#SampleID\tR1\tR2"),
        CLEAN.replace("sample\tfastq_1\tfastq_2", "sample_name\tshort_reads_1\tshort_reads_2"),
    ],
)
def test_as_people_type_it(read, expected, text):
    assert read(text) == expected


def test_workbook_cells_are_read_as_shown(read, expected, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet()
    for row in [["Plate 1"], [], *(line.split("\t") for line in CLEAN.splitlines())]:
        sheet.append(row)
    sheet["A5"], sheet["A5"].number_format = 7, "000"
    book.save(tmp_path / "s.xlsx")
    assert read_sheet(tmp_path / "s.xlsx") == expected
    sheet["D4"] = datetime.datetime(2026, 3, 1)
    book.save(tmp_path / "s.xlsx")
    assert read_sheet(tmp_path / "s.xlsx")[0].metadata == {"site": "2026-03-01"}


def test_names_are_never_numbers_or_missing(tmp_path):
    names = ["123", "001", "1", "10E8", "1E5", "NA", "None", "nan", "1.10", "true"]
    (tmp_path / "s.csv").write_text("sample,fastq_1\n" + "".join(f"{name},x.fq\n" for name in names))
    assert [sample.name for sample in Sheet(tmp_path / "s.csv").samples] == names


@given(
    st.dictionaries(
        st.text("aB7 é.;'(", min_size=1, max_size=6).map(lambda text: f"s{text}_".lower()),
        st.text('a,;\t"é# =', max_size=8).map(str.strip),
        min_size=1,
    ),
    st.sampled_from("\t,;"),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path, notes, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["sample", "note", "R1"], *([*item, "x.fq"] for item in notes.items())]
    )
    (tmp_path / "s.csv").write_text(text.getvalue(), "utf-8", newline="")
    assert {sample.name: sample.metadata["note"] for sample in Sheet(tmp_path / "s.csv").samples} == notes


def test_rows_of_one_name_are_its_lanes_in_order(read, tmp_path):
    first, _ = read("sample,fastq_1,site,lane\na,run2/x.fq,gut,1\nb,my reads/a b.fq,,1\na,run1/x.fq,,2\n")
    assert first.files == [tmp_path / "run2/x.fq", tmp_path / "run1/x.fq"]
    assert first.metadata == {"site": "gut", "lane": "1; 2"}


def test_taxprofiler_sheet(read, tmp_path):
    (sample,) = read(
        "sample,run_accession,instrument_platform,fastq_1,fastq_2,fasta\ns,1,ILLUMINA,b.fq,,\ns,2,ILLUMINA,,,c.fq\n"
    )
    assert sample.files == [tmp_path / "b.fq", tmp_path / "c.fq"]


def test_a_folder_is_its_files_in_natural_order(read, tmp_path):
    files = [
        write_fastq(tmp_path / f"fastq_pass/unclassified/r_{number}.fastq.gz", ["A"]) for number in (0, 2, 10)
    ]
    (tmp_path / "fastq_pass/unclassified/._r_0.fastq.gz").touch()
    assert read("sample,fastq_1\nu,fastq_pass/unclassified\n")[0].files == files
    with pytest.raises(ReadvecError, match="holds no read files; it holds unclassified"):
        read("sample,fastq_1\nu,fastq_pass\n")


def test_all_problems_are_reported_by_row(read, tmp_path):
    (tmp_path / "link.fq").symlink_to("b.fq")
    rows = {
        "a,b.fq,,gut": None,
        "m,missing.fq,,": "missing.fq does not exist",
        "twice,link.fq,,": "listed twice, first in row 2",
        "r,a_R1.fq,c_R1.fq,": "R1 file, but is given as fastq_2",
        "swapped,s_2.fq,s_1.fq,": "mates are swapped",
        "a,c.fq,,skin": "site is 'skin', but 'gut' in row 2",
        "A,run1/x.fq,,": "differs only in case from 'a'",
        "x/y,run2/x.fq,,": "holds '/'",
        ",a_R2.fq,,": "has no name",
        "e,,,": "fastq_1 is empty",
        "w,my reads/a b.fq,,gut,extra": "'extra' stands in column 5",
    }
    with pytest.raises(ReadvecError) as raised:
        read("sample,fastq_1,fastq_2,site\n" + "\n".join(rows))
    reported = re.findall(r"row (\d+): (.*)", str(raised.value))
    assert [int(row) for row, _ in reported] == list(range(3, 13))
    for (_, problem), wanted in zip(reported, filter(None, rows.values()), strict=True):
        assert wanted in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        pytest.param("@r\nACGT\n+\nIIII\n" * 1_500_000, "too large to be a sample sheet", id="reads"),
        ("smple,fastq_1\na,b.fq\n", "no header with the columns sample and fastq_1.*smple"),
        ("sample fastq_1\na b.fq\n", "separated by tabs, commas or semicolons"),
        ("sample,fastq_1\n", "lists no samples"),
        ("sample,fastq_1,fatsq_2\na,a_R1.fq,a_R2.fq\n", "column 'fatsq_2' holds a read file"),
        ("sample,fastq_1,fasta\na,b.fq,c.fq\n", "fastq_1 and fasta are both filled"),
        ("sample,fastq_1,ont_reads\na,b.fq,run1\n", "column 'ont_reads' holds a read file"),
        ("sample,fastq_1,extra\na,b.fq,x.cram\n", "column 'extra' holds a read file"),
        ("sample,fastq_1,Fastq 1\na,b.fq,\n", "appears more than once"),
        (
            "sample-id,filename,direction\na,s_1.fq,forward\na,b.fq,forward\na,s_2.fq,reverse\n",
            "2 forward and 1 reverse",
        ),
        ("sample,fastq_1,x,X\na,b.fq,1,2\n", "appears more than once"),
        ('sample,fastq_1,note\na,b.fq,"5 inch\nc,c.fq,\n', "row 2: a quotation mark"),
        ('sample,fastq_1,note\na,b.fq,"5 inch\nc,c.fq,"x"\nd,s_1.fq,\n', "row 2: a quotation mark"),
        ("sample,fastq_1,interleaved\na,b.fq,perhaps\n", "must be yes or no"),
        ("[Header],,\n[Data],,\nSample_ID,index,\na,ACGT,\n", "Illumina sample sheet.*readvec init"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(ReadvecError, match=message):
        read(text)


@pytest.mark.parametrize(
    "name", ["..", "$(id)", "`id`", 'a"b', "a\\b", "{x}", "a,b", "a<b>", "=1+1", "-rf", "a\u200bb", "é" * 101]
)
def test_names_that_a_path_a_shell_or_a_spreadsheet_would_act_on(name):
    assert name_problem(name)


@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1, max_size=8))
@example("α-toxin0")  # noqa: RUF001
@example("é encoding=cp1252")
def test_valid_utf8_is_always_utf8(tmp_path, note):
    (tmp_path / "s.tsv").write_text(f"note\tsample\tfastq_1\n{note}\ta\tx.fq\n", "utf-8")
    assert Sheet(tmp_path / "s.tsv").samples[0].metadata == {"note": note}


@pytest.mark.parametrize("tube", ["#2", "#12b", "#N/A", "#REF!", "#DIV/0!", "#NAME?"])
def test_a_value_that_starts_with_a_hash_is_no_comment(read, tube):
    comments = "# 3,x,c.fq\n#gut,y,c.fq\n#1 was lost, sadly\n#4\n"
    (sample,) = read(f"tube,sample,fastq_1\n{tube},a,b.fq\n{comments}")
    assert sample.metadata == {"tube": tube}
    with pytest.raises(ReadvecError, match=r"row 3: the name .*a comment starts with"):
        read(f"sample,fastq_1\na,b.fq\n{tube},c.fq\n")


def test_a_sign_tells_columns_apart(read):
    assert read("sample,fastq_1,CD4+,CD4-\na,b.fq,1,2\n")[0].metadata == {"CD4+": "1", "CD4-": "2"}


def test_fetchngs_sheet(tmp_path):
    files = [write_fastq(tmp_path / f"out/fastq/SRX1_SRR{run}.fastq.gz", ["A"]) for run in (1, 2)]
    header = (
        "sample,fastq_1,fastq_2,run_alias,read_count,fastq_md5,md5_1,fastq_bytes,fastq_ftp,sample_title\n"
    )
    rows = (
        f"SRX1,out/fastq/{f.name},,{f.name},{at},{at},{at},{at},ftp/{f.name},soil\n"
        for at, f in enumerate(files)
    )
    (tmp_path / "out/samplesheet").mkdir()
    (tmp_path / "out/samplesheet/samplesheet.csv").write_text(header + "".join(rows))
    (sample,) = read_sheet(tmp_path / "out/samplesheet/samplesheet.csv")
    assert (sample.files, sample.metadata["sample_title"]) == (files, "soil")


@pytest.mark.parametrize(
    "text",
    [
        "sample-id\tforward-absolute-filepath\treverse-absolute-filepath\na\t$PWD/a_R1.fq\t${READS}/a_R2.fq\n",
        "sample-id,absolute-filepath,direction\na,$PWD/a_R2.fq,reverse\na,$PWD/a_R1.fq,forward\n",
        "sample-id,filename,direction\n# exported\na,a_R1.fq,forward\na,a_R2.fq,reverse\n",
    ],
)
def test_qiime_manifests(read, tmp_path, monkeypatch, text):
    monkeypatch.setenv("READS", str(tmp_path))
    assert read(text) == [Sample("a", (Lane(tmp_path / "a_R1.fq", tmp_path / "a_R2.fq"),))]


def test_direction_is_metadata_outside_a_manifest(read):
    assert read("sample,fastq_1,direction\na,b.fq,north\n")[0].metadata == {"direction": "north"}


def test_long_reads_are_a_lane(read, tmp_path):
    hybrid, long = read(
        "sample,short_reads_1,short_reads_2,long_reads\na,a_R1.fq,a_R2.fq,b.fq\nc,NA,NA,c.fq\n"
    )
    assert hybrid.lanes == (Lane(tmp_path / "a_R1.fq", tmp_path / "a_R2.fq"), Lane(tmp_path / "b.fq"))
    assert long.files == read("sample,long_reads\nc,c.fq\n")[0].files == [tmp_path / "c.fq"]

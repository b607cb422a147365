"""`readvec init`, with the user's own sheets."""

import openpyxl
import pytest

from deliveries import deliver, start
from helpers import READVEC, call
from readvec import ReadvecError
from readvec.reads.heads import read_head
from readvec.samples.delivery import take_delivery
from readvec.samples.illumina import apply_illumina_sheet
from readvec.samples.sheet import read_sheet

V1 = """[Header],,,,
IEMFileVersion,4,,,
[Manifests],,,,
A,TruSight.txt,,,
[Data],,,,
Lane,Sample_ID,Sample_Name,index,Description
1,1,gut 1,ACGT,=cmd()
2,1,gut 1,ACGT,=cmd()
1,2,lost,TTTT,
,,,,
"""
V2 = """[Header]
FileFormatVersion,2
[BCLConvert_Data]
Sample_ID,Index,Sample_Project
gut-1,ACGT,mice

[Cloud_Data]
Sample_ID,ProjectName
other,x
"""


@pytest.mark.parametrize(
    ("text", "name", "metadata", "notes"),
    [(V1, "gut 1", {"Description": "=cmd()"}, 2), (V2, "gut-1", {"Sample_Project": "mice"}, 1)],
)
def test_illumina_sheets(tmp_path, text, name, metadata, notes):
    samples = take_delivery(deliver(tmp_path, "gut-1_S1_R1_001 extra_S2_R1_001"), read_head).samples
    (tmp_path / "SampleSheet.csv").write_text(text, newline="\r\n")
    (extra, gut), found = apply_illumina_sheet(samples, tmp_path / "SampleSheet.csv")
    assert (extra.name, gut.name, gut.metadata, len(found)) == ("extra", name, metadata, notes)


def test_init_writes_a_project_and_overwrites_nothing(tmp_path):
    deliver(tmp_path / "my reads", "gut-1_S1_R{1,2}_001 gut-1_S1_I1_001")
    (tmp_path / "SampleSheet.csv").write_text(V1)
    command = (*READVEC, "init", "p", "--reads", "my reads", "--sample-sheet", "SampleSheet.csv")
    output = call(*command, cwd=tmp_path)
    assert "gut 1  gut-1_S1_R1_001.fq.gz + gut-1_S1_R2_001.fq.gz" in output
    assert "index reads" in output
    sheet = tmp_path / "p/config/samples.tsv"
    assert read_sheet(sheet)[0].metadata == {"Description": "=cmd()"}
    assert "\t=" not in sheet.read_text()
    assert (tmp_path / "p/slurm/config.yaml").is_file()
    assert "chunk_reads" in call(*READVEC, "run", "-n", cwd=tmp_path / "p")

    sheet.write_text("mine")
    assert "already holds" in call(*command, cwd=tmp_path, succeeds=False)
    assert sheet.read_text() == "mine"


def joined(folder, text, files="007_R{1,2} gut-1_L001_R{1,2} gut-1_L002_R{1,2} extra_R{1,2}"):
    deliver(folder / "reads", files)
    if text:
        (folder / "mine.csv").write_text(text)
    output = start(folder, "--metadata mine.csv")
    return {sample.name: sample.metadata for sample in read_sheet(folder / "run/config/samples.tsv")}, output


@pytest.mark.parametrize(
    "text",
    [
        "sample,CD4+,CD4-\n007,=1+1,-5\ngut 1,NA,\n7,x,y\n",
        "Study 5\n\nCD4+;Sample ID;CD4-\n=1+1;007;-5\nNA;gut-1\nx;7;y\nNA;gut-1\n",
        "#SampleID\tCD4+\tCD4-\n#q2:types\tcategorical\tnumeric\n007\t=1+1\t-5\ngut.1\tNA\t\n7\tx\ty\n",
        ",CD4+,CD4-\n007,=1+1,-5\ngut-1,NA,\n7,x,y\n",
        "mouse,CD4+,CD4-,R1\n007,=1+1,-5,x.fq\ngut-1,NA,,\n7,x,y,\n",
    ],
    ids=range(5),
)
def test_metadata_is_joined_by_name(tmp_path, text):
    metadata, output = joined(tmp_path, text)
    assert metadata == {
        "007": {"CD4+": "=1+1", "CD4-": "-5"},
        "gut-1": {"CD4+": "NA", "CD4-": ""},
        "extra": {"CD4+": "", "CD4-": ""},
    }
    assert "not in mine.csv: extra\n" in output
    assert "in mine.csv, but without files: 7\n" in output
    assert "\t=" not in (tmp_path / "run/config/samples.tsv").read_text()


def test_metadata_may_be_a_workbook_and_have_columns_called_like_ours(tmp_path):
    book = openpyxl.Workbook()
    for row in [["sample", "Run", "forward", "name"], ["soil", "SRR1", "515F", "Ann"]]:
        book.active.append(row)
    book.save(tmp_path / "mine.csv")
    metadata, _ = joined(tmp_path, None, "SRR1_{1,2}")
    assert metadata == {"SRR1": {"sample (metadata)": "soil", "forward (metadata)": "515F", "name": "Ann"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample,site\n007,gut\n007,skin\n", "row 3: site is 'skin', but 'gut' in row 2"),
        ("sample,site\nmouse1,gut\n", "no name in mine.csv is that of a sample.*'mouse1'.*'007'"),
        ("007,gut\nextra,skin\n", "needs a header"),
        ("sample,site,Site\n007,gut,gut\n", "appears more than once"),
        ("sample,site\n007,gut,left\n", "has no header"),
    ],
)
def test_metadata_that_cannot_be_joined_is_refused_before_anything_is_written(tmp_path, text, message):
    with pytest.raises(ReadvecError, match=message):
        joined(tmp_path, text)
    assert not (tmp_path / "run").exists()

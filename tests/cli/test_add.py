"""`readvec add`."""

import shutil

import openpyxl
import pytest

from deliveries import command, deliver, lanes_in, start, write
from helpers import snapshot
from readvec import ReadvecError
from readvec.samples.sheet import read_sheet


@pytest.fixture
def project(tmp_path):
    deliver(
        tmp_path / "reads/week1", "a_S1_L001_R{1,2}_001=a b_S2_L001_R{1,2}_001 Undetermined_S0_L001_R1_001"
    )
    start(tmp_path)
    return tmp_path / "run"


def add(project, folder, files="", options=""):
    deliver(project.parent / folder, files)
    return command(project, f"add --reads ../{folder} {options}")


def test_new_samples_and_new_lanes_join_the_users_sheet(project):
    sheet = project / "config/samples.tsv"
    header, a, b = sheet.read_text().splitlines()
    mine = (
        f"My study\n{header}\tsite\tlane\n{a.replace('a', 'Pond A', 1)}\tpond\t1\n# a note\n{b}\tmarsh\t1\n"
    )
    sheet.write_text(mine)
    output = add(project, "week2", "a_S7_L001_R{1,2}_001 c_S8_L001_R{1,2}_001")
    assert sheet.read_text().startswith(mine)
    assert lanes_in(sheet) == {"Pond A": "22", "b": "2", "c": "2"}
    assert sheet.read_text().splitlines()[-2].endswith("\tpond\t")
    assert "Added 1 sample:\n  c " in output and "Added lanes to 1 sample" in output
    assert len((project / "config/samples.files.tsv").read_text().splitlines()) == 1 + 5 + 4


@pytest.mark.parametrize("folder", ["reads", "reads/week1", "week2"])
def test_the_same_folder_again_changes_nothing(project, folder):
    write(project.parent / "week2/c_tags.fq", "c", length=8)
    add(project, "week2", "a_S1_L002_R{1,2}_001 c_R{1,2}=c c_R1_unpaired bad", "--exclude 'bad*'")
    before = snapshot(project)
    assert "Nothing is new" in add(project, folder)
    assert snapshot(project) == before


def test_a_folder_that_was_excluded_can_be_added_by_itself(project):
    add(project, "more", "x/c y/d", "--exclude y")
    add(project, "more/y")
    assert list(lanes_in(project / "config/samples.tsv")) == ["a", "b", "c", "d"]


def test_a_folder_that_has_grown(project):
    deliver(project.parent / "reads/week2", "a_S1_L001_R{1,2}_001=again")
    add(project, "reads")
    assert lanes_in(project / "config/samples.tsv") == {"a": "22", "b": "2"}


def test_a_linked_or_copied_folder_brings_nothing(project):
    (project.parent / "link").symlink_to("reads")
    assert "already in the sheet" in add(project, "link")
    shutil.copytree(project.parent / "reads", project.parent / "backup")
    assert "the same reads as" in add(project, "backup")
    assert lanes_in(project / "config/samples.tsv") == {"a": "2", "b": "2"}


def test_a_deleted_row_comes_back_only_when_asked_for(project):
    sheet = project / "config/samples.tsv"
    sheet.write_text("".join(sheet.read_text().splitlines(keepends=True)[:2]))
    assert "taken out of the sheet" in add(project, "reads")
    assert lanes_in(sheet) == {"a": "2"}
    add(project, "reads", options="--include 'b_*'")
    assert lanes_in(sheet) == {"a": "2", "b": "2"}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("x_R{1,2}.fastq=a", "another copy of the same reads"),
        ("a_R{1,2}_nonhost", "processed in another way"),
        ("c_R{1,2} d_R1", "lost its mate"),
        ("A_R{1,2}", "has not been changed(?s:.*)differs only in case"),
    ],
)
def test_a_refusal_changes_nothing(project, files, message):
    before = snapshot(project)
    with pytest.raises(ReadvecError, match=message):
        add(project, "week2", files)
    assert snapshot(project) == before


def test_reads_that_have_moved_are_not_added_again(project):
    (project.parent / "reads").rename(project.parent / "archive")
    with pytest.raises(ReadvecError, match="which are gone; if they have moved"):
        add(project, "archive")
    assert "Added 1 sample" in add(project, "week2", "c_R{1,2}")


def test_a_barcode_may_be_another_sample_next_week(project):
    add(project, "week2", "fastq_pass/barcode01/r_0")
    with pytest.raises(ReadvecError, match="may use that name for another sample") as raised:
        add(project, "week3", "fastq_pass/barcode01/r_0=other")
    add(project, "week3", options=str(raised.value).rpartition(": ")[2])
    assert lanes_in(project / "config/samples.tsv")["barcode01"] == "11"


def test_metadata_fills_empty_cells_and_overwrites_none(project):
    (project / "one.csv").write_text("sample,site\na,pond\n")
    (project / "two.csv").write_text("sample,Site,pH\na,lake,7\nb,marsh,6\nc,creek,5\n")
    add(project, "reads", options="--metadata one.csv")
    output = add(project, "week2", "a_R{1,2} c_R{1,2}", "--metadata two.csv")
    assert [sample.metadata for sample in read_sheet(project / "config/samples.tsv")] == [
        {"site": site, "pH": ph} for site, ph in [("pond", "7"), ("marsh", "6"), ("creek", "5")]
    ]
    assert "site of a stays 'pond'" in output


@pytest.mark.parametrize(
    ("encoding", "name", "after"),
    [
        ("utf-16", "é", "utf-16"),
        ("utf-8-sig", "é", "utf-8-sig"),
        ("cp1252", "é", "cp1252"),
        ("cp1252", "池", "utf-8-sig"),
    ],
)
def test_a_sheet_keeps_its_format_and_gains_the_columns_it_needs(tmp_path, encoding, name, after):
    deliver(tmp_path, "old")
    sheet = tmp_path / "mine.csv"
    sheet.write_bytes('Note;Sample ID;R1\r\n"côte;\r\nsud";old;old.fq.gz\r\n# end'.encode(encoding))
    new = deliver(tmp_path / "new", name + "_R{1,2}")
    command(tmp_path, "add --reads new --config samples=mine.csv")
    assert sheet.read_bytes() == (
        f'Note;Sample ID;R1;fastq_2\r\n"côte;\r\nsud";old;old.fq.gz;\r\n# end\r\n'
        f";{name};{new}/{name}_R1.fq.gz;{new}/{name}_R2.fq.gz\r\n"
    ).encode(after)


def test_a_manifest_gets_a_row_for_each_mate(tmp_path):
    deliver(tmp_path, "old new/a_R{1,2}")
    (tmp_path / "m.csv").write_text("sample-id,absolute-filepath,direction\nold,$PWD/old.fq.gz,forward\n")
    command(tmp_path, "add --reads new --config samples=m.csv")
    assert lanes_in(tmp_path / "m.csv") == {"old": "1", "a": "2"}


def test_a_workbook_stays_one(tmp_path):
    deliver(tmp_path, "old new/007_R{1,2} later/b")
    book = openpyxl.Workbook()
    for row in [["Plate 1"], ["sample", "fastq_1", "pH"], ["old", "old.fq.gz", 6.5]]:
        book.active.append(row)
    book.create_sheet("notes").append(["kept"])
    book.save(path := tmp_path / "s.xlsx")
    command(tmp_path, "add --reads new --config samples=s.xlsx")
    assert lanes_in(path) == {"old": "1", "007": "2"}
    book = openpyxl.load_workbook(path)
    assert (book.active["C3"].value, book["notes"]["A1"].value) == (6.5, "kept")

    book["notes"]["A2"] = "=1+1"
    book.save(path)
    with pytest.raises(ReadvecError, match="has formulas"):
        command(tmp_path, "add --reads later --config samples=s.xlsx")


def test_outside_a_project(tmp_path):
    with pytest.raises(ReadvecError, match="run this in a project's folder"):
        command(deliver(tmp_path, "a"), "add --reads .")

"""A spreadsheet, however it was saved, as numbered rows of text."""

import csv
import datetime
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import charset_normalizer

from readvec.common.errors import ReadvecError

Row = tuple[int, list[str]]
_MAX_BYTES = 20_000_000
# "#2" is a tube's number, and the others are what Excel shows for a formula that failed, in any language.
_VALUE_WITH_A_HASH = re.compile(r"#(\d\S*|N/[ABD]|NV|#{3,}|[¡¿]?[^\Wa-z][^\sa-z]*[!?])")


@dataclass(frozen=True)
class Text:
    """How a text file was written."""

    content: str
    encoding: str
    delimiter: str
    last_lines: dict[int, int]  # of each row, since a quoted cell may hold line breaks


@dataclass(frozen=True)
class Table:
    path: Path
    rows: list[Row]  # the header and the rows below it, without blanks and comments; none without a header
    text: Text | None = None
    worksheet: str = ""


def read_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    if not path.is_file():
        raise ReadvecError(f"the sample sheet {path} does not exist")
    if path.stat().st_size > _MAX_BYTES:
        raise ReadvecError(f"{path} is over {_MAX_BYTES // 10**6} MB, too large to be a sample sheet")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ReadvecError(f"{path}: save this sheet as .xlsx, CSV or TSV")
    table = (_workbook_table if zipfile.is_zipfile(path) else _text_table)(path, is_header)
    rows = [(number, [cell.strip() for cell in cells]) for number, cells in table.rows]
    return replace(
        table, rows=rows[:1] + [row for row in rows[1:] if any(row[1]) and not _is_comment(row[1])]
    )


def rows_from_header(path: Path, is_header: Callable[[list[str]], bool]) -> list[Row]:
    return read_table(path, is_header).rows


def _is_comment(cells: list[str]) -> bool:
    first = cells[0].strip()
    return first.startswith("#") and not (_VALUE_WITH_A_HASH.fullmatch(first) and any(cells[1:]))


def _find_header(rows: list[list[str]], is_header: Callable[[list[str]], bool]) -> int | None:
    # QIIME's header starts with "#", but a comment that describes the columns must not win over the header.
    found = [at for at, cells in enumerate(rows) if is_header(cells)]
    return min(found, key=lambda at: rows[at][0].lstrip().startswith("#"), default=None)


def _text_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    # With no text to judge by, it takes the first that is valid: a byte order mark's, UTF-8, Windows-1252.
    decoded = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if decoded is None:
        raise ReadvecError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV UTF-8")
    # Its lines end in a bare return, and its accents lie where Windows-1252 has other signs.
    if decoded.encoding == "cp1252" and b"\n" not in decoded.raw and re.search(rb"[\x80-\x9f]", decoded.raw):
        raise ReadvecError(f'{path} seems to be a "CSV (Macintosh)"; save it as CSV UTF-8')
    lines = re.split(r"\r\n|\r|\n", str(decoded))
    splits = [(at, d, _split(line, d)) for at, line in enumerate(lines) for d in "\t,;"]
    if (found := _find_header([cells for _, _, cells in splits], is_header)) is None:
        return Table(path, [])
    at, delimiter, header = splits[found]
    rows, last_lines = [(at + 1, header)], {at + 1: at + 1}
    # A quote in a comment must not open a cell that swallows the rows below.
    below = (
        "\n"
        if line.lstrip().startswith("#") and _is_comment(_split(line, delimiter))
        else line.rstrip() + "\n"
        for line in lines[at + 1 :]
    )
    reader = csv.reader(below, delimiter=delimiter, skipinitialspace=True)
    number = at + 2
    try:
        for cells in reader:
            # A quoted cell may hold line breaks, but one that goes on to hold cells has swallowed a row.
            if any(
                line.count(delimiter) >= max(1, len(header) // 2)
                for cell in cells
                for line in cell.split("\n")[1:]
            ):
                raise csv.Error
            rows.append((number, cells))
            last_lines[number] = at + 1 + reader.line_num
            number = last_lines[number] + 1
    except csv.Error as error:
        raise ReadvecError(f"{path}, row {number}: a quotation mark is opened and not closed") from error
    encoding = "utf_8_sig" if decoded.bom and decoded.encoding == "utf_8" else decoded.encoding
    return Table(path, rows, Text(str(decoded), encoding, delimiter, last_lines))


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def _workbook_table(path: Path, is_header: Callable[[list[str]], bool]) -> Table:
    import openpyxl  # slow to import

    with path.open("rb") as file:
        try:
            workbook = openpyxl.load_workbook(file, data_only=True)
        except (KeyError, OSError, zipfile.BadZipFile) as error:
            raise ReadvecError(f"{path} is not an Excel workbook that can be read: {error}") from error
    for sheet in workbook.worksheets:
        rows = [[_as_shown(cell) for cell in cells] for cells in sheet.iter_rows()]
        if (at := _find_header(rows, is_header)) is not None:
            return Table(path, list(enumerate(rows[at:], start=at + 1)), worksheet=sheet.title)
    return Table(path, [])


def _as_shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, datetime.datetime):
        return cell.value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell.value, int) and re.fullmatch("0+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return str(cell.value)

"""The records of one FASTQ, FASTA or unaligned BAM file, in batches of ids and normalised sequences."""

import io
import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import dnaio
import numpy as np
import pyarrow as pa

from readvec.common.errors import ReadvecError
from readvec.reads.bases import NotABase, normalise
from readvec.reads.manifest import MIN_ROW_COST
from readvec.reads.plain_fastq import NotPlain, plain_batches
from readvec.reads.stream import Stream
from readvec.samples.formats import format_by_content

MAX_RECORD_BASES = 300_000_000  # human chromosome 1 has 249 million
BATCH_BASES = 1 << 21

REFUSALS = (dnaio.FileFormatError, dnaio.UnknownFileFormat, ValueError)
log = logging.getLogger(__name__)


class _Record(NamedTuple):
    """What is used of a dnaio record, which cannot hold all that Biopython reads."""

    name: str
    id: str
    sequence: str
    qualities: str | None = None


Record = dnaio.SequenceRecord | _Record


class _NotReads(ValueError):
    def __init__(self, start: bytes) -> None:
        self.start = start


Parser = Callable[[io.BufferedReader], Iterator[Record]]


class ReadsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.records = 0  # handed out so far
        self.is_fasta = False  # known with the first batch
        self._parsed = 0
        self._sha256 = ""
        self._whole: list[Record] | None = None  # the records of the batch at hand, while `picked` runs

    def describe(self) -> dict[str, Any]:
        """Valid once the batches have run out."""
        return {
            "path": str(self.path),
            "bytes": self.path.stat().st_size,
            "reads": self.records,
            "sha256": self._sha256,
        }

    def batches(self) -> Generator[pa.Table, None, None]:
        """Tables of `read_id` and `sequence`. Damage may only show after the last one."""
        try:
            yield from self._by_the_fastest_that_can()
        except _NotReads as error:
            raise ReadvecError(f"{self.path} is {what_it_is(self.path, error.start)}") from error
        except (EOFError, ValueError) as error:
            raise self._error(self._parsed, str(error)) from error
        except OverflowError as error:
            raise self._error(
                self._parsed, f"the record is longer than {MAX_RECORD_BASES:,} bases"
            ) from error
        except NotImplementedError as error:
            raise self._error(
                self._parsed, "this BAM is aligned or paired; convert it with samtools fastq"
            ) from error
        if self.records == 0:
            log.warning(
                "%s holds no reads%s",
                self.path,
                "" if self.path.stat().st_size else "; it may be a failed copy",
            )

    def picked(self, indexes: np.ndarray) -> Iterator[Record]:
        """The records at these places, which must be in order. It reads the file to its end."""
        self._whole = []
        for batch in self.batches():
            first = self.records - len(batch)
            here = indexes[slice(*np.searchsorted(indexes, [first, self.records]))]
            yield from map(self._whole.__getitem__, (here - first).tolist())
            self._whole.clear()

    def _by_the_fastest_that_can(self) -> Iterator[pa.Table]:
        """Each way goes on from the record at which the one before gave up."""
        if self._whole is None:
            with suppress(NotPlain), closing(Stream(self.path, _allowance())) as stream:
                for ids, sequences in plain_batches(io.BufferedReader(stream), BATCH_BASES):
                    if stream.damage:
                        break
                    stream.renew_allowance()
                    yield self._batch(ids, sequences)
                if not stream.damage:
                    self._sha256 = stream.sha256
                    return
        try:
            yield from self._batches(_parse_strictly)
        except REFUSALS:
            # dnaio refuses some ordinary files. Biopython is slower, and has the last word.
            yield from self._batches(_parse_leniently)

    def _batches(self, parse: Parser) -> Iterator[pa.Table]:
        ids: list[str] = []
        sequences: list[str] = []
        bases = 0
        with closing(Stream(self.path, _allowance())) as stream:
            try:
                content: io.BufferedReader = io.BufferedReader(stream)
                self.is_fasta = content.peek(1).removeprefix(b"\xef\xbb\xbf").lstrip()[:1] in (b">", b"#")
                records = parse(content)
                for _ in islice(records, self.records):  # handed out before another parser gave up
                    stream.renew_allowance()
                for record in records if self._whole is None else _also_into(self._whole, records):
                    ids.append(record.id)
                    sequences.append(sequence := record.sequence)
                    bases += len(sequence) + MIN_ROW_COST
                    if bases >= BATCH_BASES:
                        stream.renew_allowance()
                        yield self._batch(ids, sequences)
                        ids, sequences, bases = [], [], 0
            except (*REFUSALS, EOFError):
                if not stream.damage:
                    raise
            finally:
                self._parsed = self.records + len(ids)
        if stream.damage:
            raise self._error(self._parsed, stream.damage)
        self._sha256 = stream.sha256
        if ids:
            yield self._batch(ids, sequences)

    def _batch(self, ids: list[str] | pa.Array, sequences: list[str] | pa.Array) -> pa.Table:
        if len(str(sequences[-1])) > MAX_RECORD_BASES:  # so long a record always ends its batch
            raise self._error(
                self.records + len(ids) - 1, f"the record is longer than {MAX_RECORD_BASES:,} bases"
            )
        try:
            normalised = normalise(sequences)
        except NotABase as error:
            raise self._error(self.records + error.index, f"in read {ids[error.index]}, {error}") from error
        self.records += len(ids)
        return pa.table({"read_id": pa.array(ids, pa.string()), "sequence": normalised})

    def _error(self, records_before: int, problem: str) -> ReadvecError:
        return ReadvecError(f"{self.path}, record {records_before + 1:,}: {problem}")


def _also_into(held: list[Record], records: Iterator[Record]) -> Iterator[Record]:
    held.clear()  # of what a parser that gave up has left
    for record in records:
        held.append(record)
        yield record


def holds_no_reads(path: Path) -> bool:
    with closing(ReadsFile(path).batches()) as batches:
        return next(batches, None) is None


def first_sequences(path: Path, limit: int) -> list[str]:
    """Those in the file's first `limit` bytes, unchecked: enough to estimate what the rest holds."""
    sequences: list[str] = []
    for parse in PARSERS:
        with (
            closing(Stream(path, _allowance(), limit)) as stream,
            suppress(*REFUSALS, EOFError, NotImplementedError),
        ):
            sequences += (
                record.sequence for record in islice(parse(io.BufferedReader(stream)), len(sequences), None)
            )
        if len(sequences) > 100:  # so the first parser only stumbled over the cut
            break
    return sequences


def starts_as_text_reads(content: bytes) -> bool:
    return content[:1] in (b"@", b">", b"") and not content.startswith((b"@HD\tVN:", b"@SQ\tSN:"))


def what_it_is(path: Path, start: bytes) -> str:
    line = start.decode(errors="replace").strip().partition("\n")[0].strip().expandtabs(1)[:40]
    is_text = line.isprintable() and "\ufffd" not in line
    seen = f"text that starts with {line!r}" if is_text else "binary data of an unknown kind"
    return format_by_content(path, start) or f"not FASTQ, FASTA or unaligned BAM, but {seen}"


def _allowance() -> int:
    """A FASTQ record is its bases, as many qualities and perhaps line breaks. A batch comes before it."""
    return int(2.1 * MAX_RECORD_BASES) + (64 << 20)


def _parse_strictly(stream: io.BufferedReader) -> Iterator[dnaio.SequenceRecord]:
    return iter(dnaio.open(stream))


def _parse_leniently(stream: io.BufferedReader) -> Iterator[_Record]:
    """Wrapped lines, blank lines, a byte order mark, and headers that are not ASCII."""
    from Bio.SeqIO.FastaIO import SimpleFastaParser  # slow to import
    from Bio.SeqIO.QualityIO import FastqGeneralIterator

    start = stream.peek(1)
    content = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    stream.read(len(start) - len(content))
    if not starts_as_text_reads(content):
        raise _NotReads(start)
    text = io.TextIOWrapper(stream, "utf-8", errors="replace")
    for title, *letters in (SimpleFastaParser if content[:1] == b">" else FastqGeneralIterator)(text):
        yield _Record(title, title.partition(" ")[0].partition("\t")[0], *letters)


PARSERS: list[Parser] = [_parse_strictly, _parse_leniently]

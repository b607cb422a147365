"""A sample's reads as one numbered stream, with mates checked and side by side."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from readvec.common.errors import ReadvecError
from readvec.reads.records import ReadsFile
from readvec.samples.mates import GLUED_COMMENTS, MATE_ENDINGS
from readvec.samples.sample import Lane, Sample

_MATE_ENDINGS = pa.array(sorted(MATE_ENDINGS))


class SampleReads:
    """Iterates over tables of read_index, read_id, mate, length, sequence and is_fasta."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self.inputs: list[dict[str, Any]] = []  # the files read to their end

    def __iter__(self) -> Iterator[pa.Table]:
        first = 0
        for lane in self._sample.lanes:
            files = [ReadsFile(path) for path in lane.files]
            mates = 2 if lane.is_paired else 1
            for batch in _lane_batches(lane, files):
                count = len(batch) // mates
                yield pa.table(
                    {
                        "read_index": np.repeat(np.arange(first, first + count), mates),
                        "read_id": batch["read_id"],
                        "mate": np.tile(np.arange(1, mates + 1, dtype=np.int8), count),
                        "length": pc.binary_length(batch["sequence"]).cast(pa.int32()),
                        "sequence": batch["sequence"],
                        "is_fasta": np.tile([file.is_fasta for file in files], len(batch) // len(files)),
                    }
                )
                first += count
            self.inputs += [
                file.describe() | {"role": role} for file, role in zip(files, lane.roles, strict=True)
            ]


def _lane_batches(lane: Lane, files: list[ReadsFile]) -> Iterator[pa.Table]:
    if lane.fastq_2:
        return _side_by_side(*files)
    return _interleaved(files[0]) if lane.interleaved else files[0].batches()


def _side_by_side(first: ReadsFile, second: ReadsFile) -> Iterator[pa.Table]:
    for done, ones, twos in _in_equal_numbers(first, second):
        if (at := _first_mismatch(ones["read_id"], twos["read_id"])) is not None:
            raise ReadvecError(
                f"{first.path} and {second.path} are out of step at record {done + at + 1:,}: "
                f"{ones['read_id'][at]} is not the mate of {twos['read_id'][at]}"
            )
        yield pa.concat_tables([ones, twos]).take(np.arange(2 * len(ones)).reshape(2, -1).T.ravel())


def _in_equal_numbers(first: ReadsFile, second: ReadsFile) -> Iterator[tuple[int, pa.Table, pa.Table]]:
    """The count of records that came before, and the next ones of each file."""
    firsts, seconds = first.batches(), second.batches()
    ones = twos = None
    done = 0
    while True:
        ones, twos = ones or next(firsts, None), twos or next(seconds, None)
        if ones is None or twos is None:
            break
        count = min(len(ones), len(twos))
        yield done, ones[:count], twos[:count]
        ones, twos, done = ones[count:], twos[count:], done + count
    if ones or twos:
        short, long = (second, first) if ones else (first, second)
        raise ReadvecError(f"{short.path} ends after record {done:,}, but its mate file {long.path} goes on")


def _interleaved(file: ReadsFile) -> Iterator[pa.Table]:
    odd_one = None
    for batch in file.batches():
        batch = pa.concat_tables([odd_one, batch]) if odd_one else batch
        even = len(batch) // 2 * 2
        ones, twos = (batch["read_id"].take(np.arange(mate, even, 2)) for mate in (0, 1))
        if (at := _first_mismatch(ones, twos)) is not None:
            record = file.records - len(batch) + 2 * at + 1
            raise ReadvecError(
                f"{file.path}, record {record:,}: {ones[at]} is not followed by its mate, but by {twos[at]}"
            )
        if even:
            yield batch[:even]
        odd_one = batch[even:]
    if odd_one:
        raise ReadvecError(
            f"{file.path}, record {file.records:,}: the last read of this interleaved file has no mate"
        )


def _first_mismatch(ones: pa.ChunkedArray, twos: pa.ChunkedArray) -> int | None:
    """`are_mates`, for whole columns."""
    matched = pc.equal(ones, twos)
    if not pc.all(matched, min_count=0).as_py():
        matched = pc.or_(matched, _end_as_mates(ones, twos))
    for pattern, kept in GLUED_COMMENTS:
        if not pc.all(matched, min_count=0).as_py():
            plain = (pc.replace_substring_regex(ids, pattern, kept) for ids in (ones, twos))
            matched = pc.or_(matched, _end_as_mates(*plain))
    at = pc.index(matched, False).as_py()
    return at if at >= 0 else None


def _end_as_mates(ones: pa.ChunkedArray, twos: pa.ChunkedArray) -> pa.ChunkedArray:
    stems = [pc.utf8_slice_codeunits(ids, 0, -2) for ids in (ones, twos)]
    endings = pc.binary_join_element_wise(*(pc.utf8_slice_codeunits(ids, -2) for ids in (ones, twos)), " ")
    return pc.and_(pc.equal(*stems), pc.is_in(endings, _MATE_ENDINGS))

import hashlib
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import fastq_text, some_reads
from readvec import ReadvecError
from readvec.reads import plain_fastq, records
from readvec.reads.records import ReadsFile

TEXT = fastq_text(some_reads(300)).encode()


def outcome(path):
    file = ReadsFile(path)
    try:
        return [batch.to_pylist() for batch in file.batches()], file.describe()
    except ReadvecError as error:
        return str(error).partition(": ")[2]  # a bad title may be blamed on the record before it


def outcome_by_parsers(path):
    with patch.object(plain_fastq, "_MOST_BYTES", 0):
        return outcome(path)


@pytest.mark.parametrize("batch_bases", [1, 1000, records.BATCH_BASES])
@pytest.mark.parametrize(
    "content",
    [
        TEXT,
        TEXT.rstrip(),
        TEXT + b"\n\n",
        TEXT.lower(),
        b"@SRR1.1 1 length=2\nAC\n+SRR1.1 1 length=2\n@+\n@\t\n\n+\n\n" + TEXT,
        b"@long\n" + b"A" * 50_000 + b"\n+\n" + b"I" * 50_000 + b"\n" + TEXT,
    ],
    ids=range(6),
)
def test_usual_files_need_no_parser_and_give_the_same_batches(tmp_path, monkeypatch, content, batch_bases):
    monkeypatch.setattr(records, "BATCH_BASES", batch_bases)
    (path := tmp_path / "reads.fastq").write_bytes(content)
    expected = outcome_by_parsers(path)
    assert expected[1]["sha256"] == hashlib.sha256(content).hexdigest()
    monkeypatch.delattr(ReadsFile, "_batches")
    assert outcome(path) == expected


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.text("a @+\t", max_size=3), st.text("ACn", max_size=4), st.booleans()), max_size=8),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 2), st.text("A@+ -\n\r\0é", max_size=2)), max_size=2),
    st.sampled_from([1, 100, 1000]),
)
def test_whatever_is_wrong_the_parsers_would_say_the_same(tmp_path_factory, reads, slips, batch_bases):
    text = "".join(
        f"@{title}\n{bases}\n+{title * repeated}\n{'@+@+'[: len(bases)]}\n"
        for title, bases, repeated in reads
    )
    for share, lost, added in slips:
        text = text[: (at := int(share * len(text)))] + added + text[at + lost :]
    (path := tmp_path_factory.getbasetemp() / "slips.fastq").write_bytes(text.encode())
    with patch.object(records, "BATCH_BASES", batch_bases):
        assert outcome(path) == outcome_by_parsers(path)

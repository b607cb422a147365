"""Pages that we encode ourselves, beside Arrow's and in readers that share no code with it."""

import duckdb
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from readvec.tables.format import table_of, table_writer, vector_field
from readvec.tables.joining import write_in_threads

PROVENANCE = {"model": {"family": "a network"}}


def both_ways(folder, sizes, width, dtype):
    """Our file and Arrow's, with columns on either side of the vectors, and values of any bits."""
    rng = np.random.default_rng(0)
    vectors, scores = vector_field("embedding", width), vector_field("scores", 2)
    schema = pa.schema([("read_index", pa.int64()), vectors, ("label", pa.string()), scores])
    groups = [
        [
            pa.array(range(rows)),
            np.nan_to_num(np.frombuffer(rng.bytes(4 * rows * width), dtype, rows * width)).reshape(rows, -1),
            pa.array(rng.choice(["a", "bc"], rows)),
            rng.random((rows, 2), np.float32),
        ]
        for rows in sizes
    ]
    write_in_threads(groups, ours := folder / "ours.parquet", schema, PROVENANCE, threads=2)
    with table_writer(arrows := folder / "arrows.parquet", schema, PROVENANCE) as writer:
        for columns in groups:
            writer.write_table(table_of(columns, schema))
    return ours, arrows


@settings(max_examples=15, deadline=None)
@given(st.lists(st.integers(1, 300), max_size=3), st.integers(1, 1300), st.sampled_from(["f2", "f4"]))
@example([], 8, "f2")
@example([3] * 17, 1, "f2")
@example([256, 257, 513], 512, "f2")
@example([2], (1 << 17) + 1, "f4")
def test_every_reader_finds_what_arrow_would_have_written(tmp_path_factory, sizes, width, dtype):
    ours, arrows = both_ways(tmp_path_factory.mktemp("tables"), sizes, width, dtype)
    read = pq.read_table(ours, page_checksum_verification=True)
    assert read.equals(pq.read_table(arrows), check_metadata=True)
    assert polars.read_parquet(ours).equals(polars.read_parquet(arrows))
    assert duckdb.read_parquet(str(ours)).fetchall() == duckdb.read_parquet(str(arrows)).fetchall()


def test_the_footer_accounts_for_every_byte_and_value(tmp_path):
    ours, _ = both_ways(tmp_path, [600, 5], 512, "f2")
    footer, position = pq.read_metadata(ours), 4
    for group in map(footer.row_group, range(2)):
        columns = [group.column(at) for at in range(4)]
        assert [column.num_values // group.num_rows for column in columns] == [1, 512, 1, 2]
        assert group.total_byte_size == sum(column.total_uncompressed_size for column in columns)
        assert columns[1].total_uncompressed_size == pytest.approx(4 * columns[1].num_values, rel=0.01)
        for column in columns:
            assert column.data_page_offset == position
            position += column.total_compressed_size
    assert position + footer.serialized_size + 8 == ours.stat().st_size


def test_a_flipped_bit_in_a_vector_is_found(tmp_path):
    ours, _ = both_ways(tmp_path, [600], 512, "f2")
    content = bytearray(ours.read_bytes())
    content[len(content) // 2] ^= 1
    ours.write_bytes(content)
    with pytest.raises(OSError, match="CRC"):
        pq.read_table(ours, page_checksum_verification=True)

import sys

from helpers import call

LEAN = """
import sys
from readvec.cli.process import start_lean
start_lean()
import readvec.reads.chunking, readvec.jobs.launch, readvec.tables.merge, readvec.cohort.summary
import pyarrow as pa
table = pa.table({"x": [1, 2]})
print("pandas" in sys.modules, "torch" in sys.modules, table.to_pandas()["x"].sum())
"""


def test_a_samples_steps_import_pandas_only_when_asked():
    assert call(sys.executable, "-c", LEAN).split() == ["False", "False", "3"]

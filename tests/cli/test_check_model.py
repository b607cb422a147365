"""`readvec check-model`."""

import re

from benchmarks.checkpoints import SHAPES, write_checkpoint

from project import output_of


def test_check_model(tmp_path):
    output = output_of("check-model", write_checkpoint(tmp_path, SHAPES["nt-v2-50m"]), "--precision", "fp32")
    for expected in (
        "Nucleotide Transformer v2",
        "512 values",
        "2,048 tokens",
        "12,282 bases",
        "cc-by-nc-sa",
        "reads/s",
    ):
        assert expected in output
    assert re.search(
        "published output +is not that of .* so these are other weights: the vector differs", output
    )

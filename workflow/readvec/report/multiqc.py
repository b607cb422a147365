"""A table for MultiQC, in its custom-content format."""

import json
from pathlib import Path

import pandas as pd

from readvec.common.files import write_json

_COLUMNS = {
    "reads_in": {"title": "Reads in", "format": "{:,.0f}"},
    "reads_embedded": {"title": "Embedded", "format": "{:,.0f}"},
    "reads_per_second": {"title": "Reads/s", "format": "{:,.0f}"},
    "drift": {"title": "Drift", "description": "From float32, on the job's own probe", "format": "{:.4f}"},
    "half_distance": {"title": "Between halves", "description": "Bray-Curtis distance", "format": "{:.3f}"},
    "nearest_distance": {"title": "To nearest", "description": "Bray-Curtis distance", "format": "{:.3f}"},
}
# MultiQC puts names into its page as HTML, and its scripts do so again, which would undo any escaping.
_LOOKALIKES = {ord(character): ord(character) + 0xFEE0 for character in "<>&'"}  # their full-width forms


def write_multiqc(table: pd.DataFrame, path: Path) -> None:
    rows = json.loads(table[list(_COLUMNS)].to_json(orient="index"))
    content = {
        "id": "readvec",
        "section_name": "readvec",
        "description": "Read embeddings: counts, speed, and whether the depth sufficed.",
        "plot_type": "table",
        "pconfig": {"id": "readvec_table", "title": "readvec"},
        "headers": _COLUMNS,
        "data": {
            name.translate(_LOOKALIKES): {key: value for key, value in row.items() if value is not None}
            for name, row in rows.items()
        },
    }
    write_json(path, content)

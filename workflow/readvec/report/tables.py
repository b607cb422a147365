"""The page's tables, as lists of columns. A download has each column's name, and the page its title."""

import json
from typing import Any

import numpy as np
import pandas as pd

from readvec.cohort.cohort import Cohort
from readvec.cohort.exports import side_by_side
from readvec.cohort.flags import DROPS
from readvec.cohort.rows import unguarded

Table = list[dict[str, Any]]

# The formats are those of assets/text.js. Any other column is text, with its name for a title.
_COLUMNS = {
    "flags": ("flags", "list"),
    "notes": ("particulars", "text"),
    "reads": ("reads", "count"),
    "reads_in": ("reads in", "count"),
    "dropped_share": ("dropped", "share"),
    "dropped_for": ("dropped for", "drops"),
    "nearest_sample": ("nearest sample", "text"),
    "nearest_distance": ("distance to it", "number"),
    "read_length": ("length", "count"),
    "gc": ("GC", "share"),
    "adapter_share": ("adapter", "share"),
    "poly_g_share": ("poly-G", "share"),
    "low_complexity_share": ("low complexity", "share"),
    "repeat_share": ("repeats", "share"),
    "host_share": ("host", "share"),
    "negative_control": ("blank", "text"),
    "term": ("column", "text"),
    "samples": ("samples", "count"),
    "df": ("df", "count"),
    "r2": ("R²", "number"),
    "f": ("F", "number"),
    "p": ("p", "number"),
    "q": ("q", "number"),
    "dispersion_p": ("dispersion p", "number"),
    "confounded_with": ("confounded with", "list"),
    "log2_fold_change": ("log₂ fold change", "number"),
    "prevalence": ("in samples", "share"),
    "mean_share": ("mean share", "share"),
    "taxon_share": ("support", "share"),
    "PC1": ("axis 1", "number"),
    "PC2": ("axis 2", "number"),
    "reads_embedded": ("embedded", "count"),
    "seconds": ("seconds", "number"),
    "reads_per_second": ("reads/s", "count"),
    "waiting_share": ("waiting for reads", "share"),
    "drift": ("drift", "number"),
    "gpus": ("GPUs", "count"),
    "gpu_seconds": ("GPU seconds", "count"),
    "peak_gpu_gb": ("peak GPU GB", "number"),
} | {reason: (title, "count") for reason, title in DROPS.items()}
_BEFORE_METADATA = ["flags", "compared"]
_AFTER_METADATA = ["reads", "dropped_share", "dropped_for", "nearest_sample", "notes", "nearest_distance"]


def values_of(cells: pd.Series) -> list[Any]:
    """JSON has no NaN or infinity. Six digits are what the TSV files have."""
    if pd.api.types.is_float_dtype(cells):
        return [float(f"{x:.6g}") if np.isfinite(x) else None if np.isnan(x) else str(x) for x in cells]
    return json.loads(cells.to_json(orient="values"))


def table_of(frame: pd.DataFrame, as_text: pd.Index | None = None) -> Table:
    """`as_text` names the sheet's columns, which may be called anything."""
    table = []
    for name, cells in frame.items():
        known = None if as_text is not None and name in as_text else _COLUMNS.get(str(name))
        title, form = known or (name, "text")
        table.append({"name": name, "title": title, "format": form, "values": values_of(cells)})
    return table


def unguarded_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """From a TSV file, whose texts may be guarded against spreadsheets."""
    return frame.map(lambda cell: unguarded(cell) if isinstance(cell, str) else cell)


def sample_table(quality: pd.DataFrame, metadata: pd.DataFrame) -> Table:
    both = side_by_side(metadata.drop(columns="negative_control", errors="ignore"), quality)
    sheet = both.columns[len(quality.columns) :]
    order = dict.fromkeys([*_BEFORE_METADATA, *sheet, *_AFTER_METADATA, *quality.columns])
    return table_of(both[list(order)].reset_index(), sheet)


def fate_table(stats: pd.DataFrame) -> Table:
    dropped = pd.DataFrame(list(stats["reads_dropped"]), stats.index).fillna(0).astype(int)
    return table_of(stats[["reads_embedded"]].join(dropped).reset_index())


def speed_table(stats: pd.DataFrame, is_network: bool) -> Table:
    shown = ["reads_embedded", "seconds", "reads_per_second", "waiting_share", "device"]
    shown += ["precision", "kernels", "drift"] * is_network
    shown += ["gpus", "gpu_seconds", "peak_gpu_gb"] * bool(stats["gpu_seconds"].any())
    return table_of(stats.assign(peak_gpu_gb=stats["peak_gpu_bytes"] / 1e9).filter(shown).reset_index())


def settings_table(cohort: Cohort, chosen: dict[str, Any]) -> Table:
    model = cohort.stats[0]["provenance"]["model"]
    settings = {"model": model["name"], "revision": model["revision"], "weights": model["weights_sha256"]}
    rows = [
        (
            name,
            ", ".join(value) if isinstance(value, list) else json.dumps(value, ensure_ascii=False).strip('"'),
        )
        for name, value in (settings | cohort.settings | chosen).items()
        if value not in (None, [])
    ]
    return table_of(pd.DataFrame(rows, columns=["setting", "value"]))

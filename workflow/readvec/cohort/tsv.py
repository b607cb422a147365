"""Tables as text, which people open in spreadsheets."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from readvec.common.files import atomic

# A spreadsheet would compute these. A number, or a sign on its own as in "+" and "-/-", is safe.
_FORMULA = re.compile(r"[=@]|[-+](?![\d.,]*(e[-+]?\d+)?$).*\w", re.IGNORECASE | re.DOTALL)


def write_tsv(frame: pd.DataFrame, path: Path, digits: int = 8) -> None:
    safe = frame.rename(index=_as_text, columns=_as_text)
    for title, kind in safe.dtypes.items():
        if not pd.api.types.is_numeric_dtype(kind):
            safe[title] = safe[title].map(_as_text)
    with atomic(path) as partial:
        safe.to_csv(partial, sep="\t", float_format=f"%.{digits}g")


def write_label_tsv(frame: pd.DataFrame | None, path: Path) -> None:
    """Without labels there is no such file. A label called `sample` leaves that title to the samples."""
    if frame is None:
        return path.unlink(missing_ok=True)
    title = frame.index.name
    while title in frame:
        title = f"label_{title}"
    write_tsv(frame.rename(columns={frame.index.name: title}), path, digits=6)


def read_tsv(path: Path, texts: Collection[str]) -> pd.DataFrame:
    """The columns `texts` keep cells such as 007 and NA as they are."""
    table = pd.read_csv(
        path, sep="\t", dtype=dict.fromkeys(texts, "str"), keep_default_na=False, na_values=[""]
    )
    return table.fillna(dict.fromkeys(texts, ""))


def read_distances(path: Path) -> pd.DataFrame:
    """Its names come from the header, where pandas leaves 007 and NA as text."""
    distances = pd.read_csv(path, sep="\t", index_col=0)
    return distances.set_axis(distances.columns)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

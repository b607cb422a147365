"""The counts with their annotations, in the formats of other tools."""

import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from readvec import __version__
from readvec.cohort.statistics.terms import is_missing
from readvec.cohort.study import Study
from readvec.common.files import atomic

# QIIME 2 takes any of these for the column of ids.
_RESERVED = re.compile(r"#?(sample|feature|otu)?[ -]?id|sample_name", re.IGNORECASE)
_BIOM_LISTS = ("taxonomy", "kegg_pathways", "collapsed_ids")  # names that BIOM keeps for lists


def portable_metadata(metadata: pd.DataFrame) -> pd.DataFrame:
    """Missing values are left empty, or QIIME 2 would take a column of numbers for text."""
    renamed = metadata.rename(columns=lambda title: f"sheet_{title}" if _RESERVED.fullmatch(title) else title)
    return renamed.apply(lambda cells: cells.mask(is_missing(cells), "")).rename_axis("sample-id")


def side_by_side(metadata: pd.DataFrame, quality: pd.DataFrame) -> pd.DataFrame:
    taken = {*quality, ".", "_index"}  # the last two by HDF5 and AnnData
    return quality.join(metadata.rename(columns=lambda title: f"sheet_{title}" if title in taken else title))


def write_biom(counts: pd.DataFrame, samples: pd.DataFrame, clusters: pd.DataFrame, path: Path) -> None:
    """BIOM 2.1, in which clusters are the rows."""
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        file.attrs.update(
            {
                "id": "readvec clusters",
                "type": "OTU table",
                "format-url": "http://biom-format.org",
                "format-version": (2, 1),
                "generated-by": f"readvec {__version__}",
                "creation-date": datetime.now(UTC).replace(tzinfo=None).isoformat(),
                "shape": counts.shape[::-1],
                "nnz": np.count_nonzero(counts),
            }
        )
        for axis, annotations, rows in (("observation", clusters, counts.T), ("sample", samples, counts)):
            group, matrix = file.create_group(axis), sparse.csr_array(rows.to_numpy(float))
            group["ids"] = _values(annotations.index)
            for name in ("data", "indices", "indptr"):
                group.create_dataset(f"matrix/{name}", data=getattr(matrix, name), compression="gzip")
            group.create_group("group-metadata")
            columns = group.create_group("metadata")
            for title, values in annotations.items():
                # The format's own way to spell a slash.
                name = str(title).replace("/", "@@SLASH@@")
                columns[f"sheet_{name}" if name.lower() in _BIOM_LISTS else name] = _values(values)


def write_h5ad(
    study: Study, samples: pd.DataFrame, clusters: pd.DataFrame, tests: dict[str, pd.DataFrame], path: Path
) -> None:
    """AnnData's format on disk. That library would bring in several more, for these few lines."""
    cohort, (places, shares) = study.cohort, study.ordination
    elements: dict[str, Any] = {
        "X": cohort.counts,
        "obs": samples,
        "var": clusters,
        "obsm": {"X_pcoa": places.reindex(cohort.names).to_numpy(), "X_embedding": cohort.means},
        "varm": {"centroids": cohort.centroids.centres},
        "obsp": {"distances": cohort.distances},
        "uns": tests | {"pcoa_shares": shares},
    }
    if (labels := cohort.label_counts) is not None:  # not as a data frame, since HDF5 forbids some names
        elements["obsm"]["label_counts"] = labels.reindex(cohort.names).to_numpy()
        elements["uns"]["labels"] = _values(labels.columns)
    with atomic(path) as partial, h5py.File(partial, "w") as file:
        _mark(file, "anndata", "0.1.0")
        for name, element in elements.items():
            _write_element(file, name, element)


def _write_element(parent: h5py.Group, name: str, element: Any) -> None:
    if isinstance(element, np.ndarray):
        parent[name] = element
        return _mark(parent[name], "string-array" if element.dtype == object else "array", "0.2.0")
    group = parent.create_group(name)
    if isinstance(element, pd.DataFrame):
        titles = [str(title).replace("/", "\N{DIVISION SLASH}") for title in element]  # HDF5 would nest it
        _mark(group, "dataframe", "0.2.0")
        group.attrs.update({"_index": "_index", "column-order": _values(pd.Index(titles, str))})
        columns = (_values(values) for _, values in element.items())
        element = {"_index": _values(element.index.astype(str))} | dict(zip(titles, columns, strict=True))
    else:
        _mark(group, "dict", "0.1.0")
    for key, value in element.items():
        _write_element(group, key, value)


def _mark(node: Any, encoding: str, version: str) -> None:
    node.attrs.update({"encoding-type": encoding, "encoding-version": version})


def _values(column: pd.Series | pd.Index) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        return np.array(column.fillna("").tolist(), h5py.string_dtype())
    return column.to_numpy(float if column.hasnans else np.asarray(column).dtype)

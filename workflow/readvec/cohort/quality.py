"""qc.tsv: each sample's measures, and the flags that say not to trust it. docs/quality.md has the rules."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from readvec.cohort.cohort import Cohort, bray_curtis
from readvec.cohort.depth import usual_depth
from readvec.cohort.duplicates import duplicates
from readvec.cohort.flags import FLAGS
from readvec.cohort.lengths import median_length
from readvec.cohort.study import Study
from readvec.cohort.swaps import possible_swaps
from readvec.cohort.tsv import read_tsv
from readvec.common.errors import some_of
from readvec.reads.trimming import LONGEST_SHORT_READ

Notes = dict[str, str]  # each flagged sample, with the particulars

_MEASURED = ("gc", "adapter_share", "poly_g_share", "low_complexity_share", "repeat_share")
_TEXTS = ("sample", "dropped_for", "nearest_sample", "negative_control", "compared", "flags", "notes")


def quality_table(study: Study) -> pd.DataFrame:
    cohort = study.cohort
    table = pd.DataFrame(list(map(_measures, cohort.stats)), pd.Index(cohort.names, name="sample"))
    table = table.astype({"read_length": "Int64"}).join(_nearest(cohort))
    table["negative_control"] = np.where(cohort.is_blank, "yes", "no")
    table["compared"] = np.where(cohort.is_compared, "yes", "no")

    proper = table[~cohort.is_blank]
    notes = {
        "empty": dict.fromkeys(table.index[cohort.rows == 0], ""),
        "shallow": _shallow(cohort),
        "many_dropped": _many_dropped(proper),
        "other_length": _other_length(proper["read_length"].dropna()),
        "outlier": outliers(study.rarefied),
        "like_blank": _like_blank(cohort),
        "duplicate": {
            name: f"has reads of {some_of(others)}"
            for name, others in duplicates(dict(zip(cohort.names, cohort.stats, strict=True))).items()
        },
        "unlike_centroids": _unlike_centroids(cohort),
    }
    # Samples that are odd for another reason would blur the groups.
    odd = [name for flag in ("other_length", "outlier", "like_blank") for name in notes[flag]]
    ordinary = study.rarefied.drop(index=odd, columns=odd, errors="ignore")
    notes["possible_swap"] = possible_swaps(ordinary, study.metadata)
    raised = [{flag: notes[flag][name] for flag in FLAGS if name in notes[flag]} for name in cohort.names]
    table["flags"] = [";".join(own) for own in raised]
    table["notes"] = ["; ".join(filter(None, own.values())) for own in raised]
    return table


def read_quality(path: Path) -> pd.DataFrame:
    return read_tsv(path, _TEXTS).astype({"read_length": "Int64"}).set_index("sample")


def _measures(stats: dict[str, Any]) -> dict[str, Any]:
    """Leaving a read out of a subsample is no fault of the sample's."""
    dropped = {reason: count for reason, count in stats["reads_dropped"].items() if reason != "subsampled"}
    drawn = stats["reads_embedded"] + sum(dropped.values()) or np.nan
    has_host = stats["provenance"]["settings"].get("host")
    return {
        "reads": stats["reads_embedded"],
        "reads_in": stats["reads_in"],
        "dropped_share": sum(dropped.values()) / drawn,
        "dropped_for": ";".join(
            f"{why}={dropped[why]}" for why in sorted(dropped, key=lambda why: -dropped[why])
        ),
        "read_length": median_length([stats]),
        **{name: stats.get("measures", {}).get(name, np.nan) for name in _MEASURED},
        "host_share": dropped.get("host", 0) / drawn if has_host else np.nan,
    }


def _nearest(cohort: Cohort) -> pd.DataFrame:
    has_reads = cohort.rows > 0
    is_pair = np.outer(has_reads, has_reads) & ~np.eye(len(has_reads), dtype=bool)
    others, has_one = np.where(is_pair, cohort.distances, np.inf), is_pair.any(axis=1)
    return pd.DataFrame(
        {
            "nearest_sample": np.where(has_one, np.array(cohort.names)[others.argmin(axis=1)], ""),
            "nearest_distance": np.where(has_one, others.min(axis=1), np.nan),
        },
        cohort.names,
    )


def _shallow(cohort: Cohort) -> Notes:
    rows, usual = cohort.rows, usual_depth(cohort.rows, cohort.is_blank)
    is_shallow = ~cohort.is_blank & (rows > 0) & (~cohort.is_compared | (rows < usual / 10))
    return {
        cohort.names[at]: f"{rows[at]:,} rows, where the median is {usual:,.0f}"
        for at in np.flatnonzero(is_shallow)
    }


def _many_dropped(table: pd.DataFrame) -> Notes:
    """As much host as the other samples have is to be expected."""
    host = table["host_share"].fillna(0)
    expected = np.minimum(host, table["host_share"].dropna().median())
    shares = table["dropped_share"]
    is_many = (shares - np.nan_to_num(expected) > 0.25) | (shares > 0.99)
    return {str(name): f"{share:.0%} dropped" for name, share in shares[is_many].items()}


def _other_length(lengths: pd.Series) -> Notes:
    if lengths.empty:
        return {}
    usual = sorted(lengths)[len(lengths) // 2]
    # Long reads differ from library to library, and each is pooled over many bases.
    return {
        str(name): f"{length:,} bases, where {usual:,} are usual"
        for name, length in lengths.items()
        if max(length, usual) / min(length, usual) > (1.15 if min(length, usual) <= LONGEST_SHORT_READ else 3)
    }


def outliers(distances: pd.DataFrame) -> Notes:
    if len(distances) < 5:
        return {}
    others = distances.mask(np.eye(len(distances), dtype=bool))
    nearest = others.min(axis=1)
    low, middle, high = nearest.quantile([0.25, 0.5, 0.75])
    fence = max(
        high + 3 * (high - low),  # Tukey's far fence
        2 * middle,
        middle + 0.1,
        # Where subjects come back, one that came only once has no near neighbour.
        1.5 * np.nanquantile(others, 0.25),
    )
    return {
        str(name): f"{distance:.2f} from its nearest sample, where {middle:.2f} is usual"
        for name, distance in nearest[nearest > fence].items()
    }


def _like_blank(cohort: Cohort) -> Notes:
    """Chance only adds to these distances, so a shallow blank or sample raises no flag by it."""
    blanks = np.flatnonzero(cohort.is_blank & (cohort.rows > 0))
    if not len(blanks) or not cohort.is_compared.any():
        return {}
    shares = cohort.counts / np.maximum(1, cohort.rows)[:, None]
    average = shares[cohort.is_compared].mean(axis=0)
    usual = np.quantile(cohort.distances[cohort.is_compared][:, blanks], 0.75, axis=0)
    found = {}
    for at in np.flatnonzero(~cohort.is_blank & (cohort.rows > 0)):
        to_blanks = cohort.distances[at, blanks]
        to_average = bray_curtis(np.array([shares[at], average]))[0, 1]
        is_near = (to_blanks < to_average) & (to_blanks < 0.6 * usual) & (to_blanks < usual - 0.1)
        if is_near.any():
            blank = blanks[is_near][to_blanks[is_near].argmin()]
            found[cohort.names[at]] = f"{cohort.distances[at, blank]:.2f} from {cohort.names[blank]}"
    return found


def _unlike_centroids(cohort: Cohort) -> Notes:
    learned = cohort.centroids.provenance["learned_from"]
    misfits = {
        name: summary.misfit
        for name, summary, is_compared in zip(cohort.names, cohort.summaries, cohort.is_compared, strict=True)
        if is_compared and summary.misfit and summary.table not in learned.get("tables", ())
    }
    if not misfits:
        return {}
    rows = dict(zip(cohort.names, cohort.rows, strict=True))
    # The centroids of earlier releases have no record of their fit.
    usual = learned.get("misfit") or np.median(list(misfits.values()))
    return {
        name: f"its reads lie {misfit / usual - 1:.0%} farther from the centroids than is usual"
        for name, misfit in misfits.items()
        if misfit > usual * (1.04 + 0.5 / rows[name] ** 0.5)  # the second term allows for chance
    }

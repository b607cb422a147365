"""Which clusters differ, by LinDA (Zhou et al., 2022): linear models of centred log ratios, less their bias.

Shapes: N samples, K clusters, T columns of the term.
"""

import numpy as np
import pandas as pd
from scipy import stats

from readvec.cohort.statistics.changes import (
    changes_table,
    counting_variance,
    has_enough,
    linear_fit,
    log_counts,
    no_changes,
    shallow_depth,
)
from readvec.cohort.statistics.design import Design

_BIAS_VARIANCE = 0.1  # of a usual cluster's; set on simulated studies


def differing_clusters(counts: pd.DataFrame, design: Design) -> pd.DataFrame:
    """A row for each level and each cluster that has enough reads, most significant first."""
    counts = counts.loc[design.samples]
    depths_N = counts.to_numpy().sum(axis=1)
    shallow = shallow_depth(depths_N, design.term)
    counts = counts.loc[:, has_enough(counts.to_numpy(), depths_N, shallow)]
    if counts.shape[1] < 2:
        return no_changes("cluster")
    logs_NK = log_counts(counts.to_numpy(), depths_N, shallow)
    fit = linear_fit(logs_NK - logs_NK.mean(axis=1, keepdims=True), design)
    # Shares add up to 1, so one that grows shrinks all others. Most clusters are taken to be unchanged.
    changes_TK = fit.changes_TK - np.array([_mode(changes) for changes in fit.changes_TK])[:, None]
    # LinDA alone finds too much. Here no cluster counts as steadier than counting allows, and that
    # correction has an error of its own.
    variances_K = np.maximum(fit.variances_K, counting_variance(counts.to_numpy(), design))
    p_TK = fit.p_of(changes_TK, variances_K + _BIAS_VARIANCE * np.median(variances_K))
    return changes_table(design.term, counts.columns.rename("cluster"), changes_TK, p_TK)


def _mode(values: np.ndarray) -> float:
    """The highest point of their smoothed density, with Silverman's bandwidth."""
    width = 0.9 * min(values.std(ddof=1), stats.iqr(values) / 1.34) * len(values) ** -0.2
    if not width:
        return float(np.median(values))
    places = np.linspace(np.quantile(values, 0.05), np.quantile(values, 0.95), 512)
    return places[np.exp(-0.5 * np.square((places[:, None] - values) / width)).sum(axis=1).argmax()]

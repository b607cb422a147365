"""Which of a classifier's labels differ: linear models of each one's log odds against all the others.

Labels may be two, or one may hold nearly all reads, so there is no unchanged bulk to measure them by.
Shapes: N samples, K labels, T columns of the term.
"""

import numpy as np
import pandas as pd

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


def differing_labels(counts: pd.DataFrame, design: Design) -> pd.DataFrame:
    """A row for each level and each label that enough reads have and enough lack, most significant first."""
    counts = counts.loc[design.samples]
    depths_N = counts.to_numpy().sum(axis=1)
    shallow = shallow_depth(depths_N, design.term)
    own_NK, rest_NK = counts.to_numpy(), depths_N[:, None] - counts.to_numpy()
    is_tested_K = has_enough(own_NK, depths_N, shallow) & has_enough(rest_NK, depths_N, shallow)
    if not is_tested_K.any():
        return no_changes("label")
    sides = own_NK[:, is_tested_K], rest_NK[:, is_tested_K]
    odds_NK = np.subtract(*(log_counts(side, depths_N, shallow) for side in sides))
    fit = linear_fit(odds_NK, design)
    variances_K = np.maximum(fit.variances_K, sum(counting_variance(side, design) for side in sides))
    # The odds are tested, but the change is given in the share that the model fits, which is what is drawn.
    before_K = odds_NK.mean(axis=0) - design.tested_N.mean(axis=0) @ fit.changes_TK
    changes_TK = _log_share(before_K + fit.changes_TK) - _log_share(before_K)
    p_TK = fit.p_of(fit.changes_TK, variances_K)
    return changes_table(design.term, counts.columns[is_tested_K].rename("label"), changes_TK, p_TK)


def _log_share(log_odds: np.ndarray) -> np.ndarray:
    """Both to base 2."""
    return -np.logaddexp2(0, -log_odds)

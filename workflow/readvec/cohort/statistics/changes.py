"""What the tests of clusters and of labels share: a linear model for each, and the table of their changes.

Shapes: N samples, U independent units, K clusters or labels, T columns of the term.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from readvec.cohort.statistics.design import Design, basis_of, residuals
from readvec.cohort.statistics.terms import Term

PSEUDOCOUNT = 0.5
_LEAST_SAMPLES, _LEAST_READS = 3, 5
_STEP = 0.6  # of the integral in `log_counts`, which leaves an error under a millionth


class Fit(NamedTuple):
    changes_TK: np.ndarray
    variances_K: np.ndarray  # of a unit
    factors_T: np.ndarray  # from those to a change's; NaN for a level that is confounded
    df: int

    def p_of(self, changes_TK: np.ndarray, variances_K: np.ndarray) -> np.ndarray:
        """Takes the fit's own changes and variances, as a test has corrected them."""
        return 2 * stats.t.sf(np.abs(changes_TK) / np.sqrt(np.outer(self.factors_T, variances_K)), self.df)


def linear_fit(values_NK: np.ndarray, design: Design) -> Fit:
    before = basis_of(design.units(design.before_N))
    tested_UT, values_UK = (residuals(design.units(x), before) for x in (design.tested_N, values_NK))
    solver_TU = np.linalg.pinv(tested_UT, rcond=1e-7)
    changes_TK, kept_T = solver_TU @ values_UK, (solver_TU @ tested_UT).diagonal()
    df = len(values_UK) - before.shape[1] - round(kept_T.sum())
    variances_K = np.square(values_UK - tested_UT @ changes_TK).sum(axis=0) / df
    factors_T = np.where(np.isclose(kept_T, 1), np.square(solver_TU).sum(axis=1), np.nan)
    return Fit(changes_TK, variances_K, factors_T, df)


def shallow_depth(depths_N: np.ndarray, term: Term) -> float:
    """The lower quartile, in the group where that is least."""
    groups_N = np.zeros(len(depths_N)) if term.is_number else term.values.to_numpy()
    return pd.Series(depths_N).groupby(groups_N).quantile(0.25).min()


def log_counts(counts_NK: np.ndarray, depths_N: np.ndarray, shallow: float) -> np.ndarray:
    """The mean of log2(count + PSEUDOCOUNT) over all ways to thin each sample to the `shallow` depth.

    The logarithm of a small count is biased by depth, and this gives every sample the same bias.
    """
    kept_N = np.minimum(1, shallow / depths_N)
    # log(x) is the integral of exp(-t) - exp(-xt) over log(t), and a binomial's mean of exp(-xt) is known.
    logs_NK = np.zeros(counts_NK.shape)
    for t in np.exp(np.arange(-np.log(depths_N.max()) - 16, 3.5, _STEP)):
        logs_NK += np.exp(-t) - np.exp(counts_NK * np.log1p(kept_N * np.expm1(-t))[:, None] - PSEUDOCOUNT * t)
    return logs_NK * _STEP / np.log(2)


def has_enough(counts_NK: np.ndarray, depths_N: np.ndarray, shallow: float) -> np.ndarray:
    """Where a `shallow` depth would mostly count 0, the pseudocount would pass depth off as a change."""
    when_shallow_K = (counts_NK / depths_N[:, None]).mean(axis=0) * shallow
    return ((counts_NK >= _LEAST_READS).sum(axis=0) >= _LEAST_SAMPLES) & (when_shallow_K >= 2)


def counting_variance(counts_NK: np.ndarray, design: Design) -> np.ndarray:
    """Of a unit's log count, were it Poisson. The 2 keeps that about right for counts near 0."""
    of_a_sample_K = (1 / (counts_NK + 2)).mean(axis=0) / np.log(2) ** 2
    return of_a_sample_K * len(design.units(design.tested_N)) / len(counts_NK)


def no_changes(kind: str) -> pd.DataFrame:
    """`kind` is "cluster" or "label"."""
    return pd.DataFrame(columns=["term", "level", "reference", kind, "log2_fold_change", "p", "q"])


def changes_table(term: Term, names_K: pd.Index, changes_TK: np.ndarray, p_TK: np.ndarray) -> pd.DataFrame:
    """Most significant first. The name of `names_K` is their kind."""
    reference, *levels = ["", "per standard deviation"] if term.is_number else term.levels
    titles = ["term", "level", "reference", names_K.name]
    rows = pd.MultiIndex.from_product([[term.name], levels, [reference], names_K], names=titles)
    found = pd.DataFrame({"log2_fold_change": changes_TK.ravel(), "p": p_TK.ravel()}, rows).dropna()
    found["q"] = stats.false_discovery_control(found["p"])
    # Of two labels, each has the other's p but for rounding. The one whose share changes more says more.
    order = np.lexsort([-found["log2_fold_change"].abs(), np.log(found["p"].clip(lower=1e-300)).round(6)])
    return found.iloc[order].reset_index()

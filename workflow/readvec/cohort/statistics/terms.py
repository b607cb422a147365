"""A column of the sheet as something to test: groups, or a number."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from readvec.common.errors import some_of
from readvec.samples.columns import MISSING

_REFERENCES = (
    *("control", "controls", "ctrl", "healthy", "normal", "placebo", "vehicle", "untreated", "mock", "wt"),
    *("wildtype", "baseline", "before", "pre", "negative", "neg", "none", "no", "false"),
)
_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*|,\d\d?)?|\.\d+)(e[-+]?\d\d?)?", re.IGNORECASE)
_AN_ID = re.compile(r"(^|[\W_])(?i:id)$|[a-z](Id|ID)$")
_MOST_CODES = 10


class Untestable(Exception):
    """Its message says why, in words for the user."""


@dataclass(frozen=True)
class Term:
    name: str
    values: pd.Series  # by sample, without those that have none: floats, or text for groups

    @property
    def is_number(self) -> bool:
        return self.values.dtype == float

    @property
    def levels(self) -> list[str]:
        """The groups, with the reference first."""
        levels = sorted(set(self.values), key=natural_order)
        folded = [level.casefold() for level in levels]
        first = next((folded.index(word) for word in _REFERENCES if word in folded), 0)
        return [levels.pop(first), *levels]

    def among(self, samples: pd.Index) -> Self:
        return replace(self, values=self.values[samples])

    def matrix(self) -> np.ndarray:
        """A column for each group but the reference, or the number in standard deviations."""
        if self.is_number:
            values = self.values.to_numpy()
            return ((values - values.mean()) / (values.std(ddof=1) or 1))[:, None]
        return np.eye(len(self.levels))[pd.Index(self.levels).get_indexer(self.values), 1:]


def is_missing(cells: pd.Series) -> pd.Series:
    return cells.str.casefold().isin(MISSING)


def natural_order(text: str) -> list[str | float]:
    """So that day 2 comes before day 10."""
    parts = re.split(r"(\d+(?:\.\d+)?)", text.casefold())
    return [float(part) if at % 2 else part for at, part in enumerate(parts)]


def groups_in(name: str, cells: pd.Series) -> Term:
    values = cells[~is_missing(cells)]
    for _, spellings in values.drop_duplicates().groupby(values.str.casefold()):
        if len(spellings) > 1:
            raise Untestable(
                f"{name} has {some_of(spellings)}, which differ only in capitals; spell them alike"
            )
    return Term(name, values)


def term_in(name: str, cells: pd.Series, individuals: int) -> Term:
    groups = groups_in(name, cells)
    values = groups.values
    distinct = values.drop_duplicates()
    texts = [value for value in distinct if not _NUMBER.fullmatch(value)]
    if texts and len(distinct) - len(texts) > max(_MOST_CODES / 2, len(texts)):
        raise Untestable(f"{name} mixes numbers with text, such as {texts[0]}; leave such cells empty")
    if texts:
        return groups
    numbers = values.str.replace(",", ".").astype(float)
    is_counted = len(numbers) > _MOST_CODES / 2 and set(numbers - numbers.min()) == set(range(len(numbers)))
    if is_counted or _AN_ID.search(name):
        return groups
    if _are_codes(numbers, min(individuals, len(numbers))):
        return Term(name, values.groupby(numbers).transform("first"))  # 1 and 1.0 are one group
    return Term(name, numbers)


def _are_codes(numbers: pd.Series, individuals: int) -> bool:
    """Batches 1 to 4 are groups. Taken for amounts, they would be adjusted for only in part."""
    count = numbers.nunique()
    if count <= 2:
        return True
    are_few, are_counted = count <= _MOST_CODES, numbers.max() - numbers.min() + 1 == count
    are_shared = len(numbers) >= 2 * count if are_counted and are_few else individuals >= 3 * count
    return bool((numbers % 1 == 0).all() and are_shared and (are_few or (are_counted and numbers.min() <= 1)))

"""Principal coordinates: places for the samples that keep their distances as well as can be."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from readvec.cohort.tsv import read_tsv, write_tsv

_AXES = 10


class Ordination(NamedTuple):
    places: pd.DataFrame  # on the first axes, at least two
    shares: np.ndarray  # of the variation, that each of them shows

    def save(self, places: Path, axes: Path) -> None:
        write_tsv(self.places, places)
        write_tsv(pd.DataFrame({"share": self.shares}, self.places.columns.rename("axis")), axes)

    @classmethod
    def load(cls, places: Path, axes: Path) -> Self:
        table = read_tsv(places, texts=["sample"]).set_index("sample").astype(float)
        return cls(table, read_tsv(axes, texts=["axis"])["share"].to_numpy(float))


def inner_products(distances: np.ndarray) -> np.ndarray:
    """Of the samples' places, seen from their centre (Gower, 1966)."""
    halves = -0.5 * distances**2
    halves -= halves.mean(axis=0)
    return halves - halves.mean(axis=1, keepdims=True)


def axes_of(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each axis's eigenvalue, largest first, and the samples' coordinates."""
    sizes, directions = (x[..., ::-1] for x in np.linalg.eigh(products))
    is_real = np.abs(sizes) > 1e-8 * np.abs(sizes).max()
    sizes, directions = sizes[is_real], directions[:, is_real]
    # An axis could point either way, and would turn with the order of the sheet.
    signs = np.sign((directions**3).sum(axis=0) + 1e-12)
    return sizes, directions * signs * np.sqrt(np.abs(sizes))


def ordination(distances: pd.DataFrame) -> Ordination:
    sizes, coordinates = np.zeros(0), np.zeros((len(distances), 0))
    if distances.to_numpy().any():
        sizes, coordinates = axes_of(inner_products(distances.to_numpy()))
    shown = min(_AXES, int((sizes > 0).sum()))
    padding = max(0, 2 - shown)
    titles = [f"PC{number + 1}" for number in range(shown + padding)]
    places = pd.DataFrame(np.pad(coordinates[:, :shown], [(0, 0), (0, padding)]), distances.index, titles)
    shares = np.pad(sizes[:shown] / sizes.clip(min=0).sum(), (0, padding))
    return Ordination(places.rename_axis("sample"), shares)

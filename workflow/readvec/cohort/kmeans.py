"""Finding the centres of read clusters, so that even a rare organism gets one that is mostly its own."""

from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    from sklearn.cluster import KMeans

_FEWEST_AXES = 32
FEWEST_TO_SPLIT = 256
_NEIGHBOURS = 20


def find_centres(vectors: np.ndarray, wanted: int, seed: int) -> np.ndarray:
    """Fewer than wanted where there are fewer distinct vectors. `vectors` is overwritten."""
    origin = vectors.mean(axis=0, dtype=np.float64).astype(np.float32)
    vectors -= origin
    # A short read's vector is mostly noise. The leading axes hold what tells organisms apart.
    axes = np.linalg.eigh(vectors.T @ vectors)[1][:, -max(_FEWEST_AXES, len(origin) // 8) :]
    firsts, repeats = _distinct(vectors)
    points = (vectors @ axes)[firsts]
    # A cluster with only a few of the points would be split in vain.
    splits = wanted // 4 if FEWEST_TO_SPLIT <= wanted <= len(points) / 10 else 0
    fit = _kmeans(points, repeats, min(wanted - splits, len(points)), seed)
    centres, deviation = fit.cluster_centers_, np.sqrt(fit.inertia_ / (len(vectors) * axes.shape[1]))
    if splits:
        centres = np.concatenate([centres, _outer_centres(centres, splits, 1.6 * deviation)])
    return origin + centres @ axes.T


def _distinct(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each first occurs, and how often."""
    hashes = np.array([hash(tuple(row.view(np.int32).tolist())) for row in vectors])
    return np.unique(hashes, return_index=True, return_counts=True)[1:]


def _kmeans(points: np.ndarray, weights: np.ndarray, count: int, seed: int) -> "KMeans":
    from sklearn.cluster import KMeans, kmeans_plusplus

    # Seeding passes over its points once for each centre, so it gets only some. Common ones come first.
    some = np.argsort(np.random.default_rng(seed).exponential(1 / weights))[: max(10_000, 10 * count)]
    with threadpool_limits(1, "blas"):  # its products are small, and more threads only spin
        seeds, _ = kmeans_plusplus(
            points[some].astype(float), count, sample_weight=weights[some], random_state=seed
        )
        return KMeans(count, init=seeds, max_iter=40).fit(points, sample_weight=weights)


def _outer_centres(centres: np.ndarray, count: int, step: float) -> np.ndarray:
    """For the far sides of the most isolated clusters. They hold fewer strays from the neighbours."""
    lengths = np.square(centres).sum(axis=1)
    squares = lengths[:, None] + lengths - 2 * centres @ centres.T
    near = np.argsort(squares, axis=1)[:, 1 : _NEIGHBOURS + 1]
    isolated = np.take_along_axis(squares, near, axis=1).mean(axis=1).argsort()[-count:]
    outwards = centres[isolated] - centres[near[isolated]].mean(axis=1)
    return centres[isolated] + step * outwards / np.linalg.norm(outwards, axis=1, keepdims=True)

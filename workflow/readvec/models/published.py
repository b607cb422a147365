"""Outputs of the real Nucleotide Transformer weights.

Source: the evidence files of github.com/tcztzy/evo.cpp at c281681.
"""

from dataclasses import dataclass

import numpy as np

from readvec.models.info import ModelInfo

SEQUENCE = "ATTCCGATTCCGATTCCG"
TOLERANCE = 1e-3


@dataclass(frozen=True)
class Published:
    """The float32 mean of the last hidden state for SEQUENCE."""

    name: str
    shape: tuple[int, int, int]  # width, layers, k
    first_values: tuple[float, ...]
    norm: float

    def error_of(self, vector: np.ndarray) -> float:
        first = np.abs(vector[: len(self.first_values)] - self.first_values).max()
        return float(max(first, abs(np.linalg.norm(vector) / self.norm - 1)))


_NT = "InstaDeepAI/nucleotide-transformer"
PUBLISHED = [
    Published(
        f"{_NT}-v2-50m-multi-species",
        (512, 12, 6),
        (0.048345, 0.201884, 0.205004, 0.038035, 0.283596, -0.115143, -0.054683, 0.147107),
        13.591103,
    ),
    Published(
        f"{_NT}-v2-100m-multi-species",
        (512, 22, 6),
        (-0.142809, 0.198484, 0.194709, 0.040045, -0.245403, -0.461832, -0.619754, -0.057432),
        12.771610,
    ),
    Published(
        f"{_NT}-v2-250m-multi-species",
        (768, 24, 6),
        (0.117056, 0.104276, 1.111452, 0.102949, -0.139298, -0.364464, 0.419584, -0.119673),
        15.575392,
    ),
    Published(
        f"{_NT}-v2-50m-3mer-multi-species",
        (512, 12, 3),
        (0.388298, -0.349149, 0.610792, -0.068474, 0.311930, -0.054489, -1.144355, 0.101071),
        14.334133,
    ),
    Published(
        f"{_NT}-2.5b-multi-species",
        (2560, 32, 6),
        (-0.043651, 0.111716, -0.013400, -0.129189, 0.439265, -0.481025, -0.089455, -0.909540),
        35.212065,
    ),
]


def published_like(model: ModelInfo) -> Published | None:
    """By shape, since a local copy can have any name."""
    shape = (model.width, model.layers, model.bases_per_token)
    return next((entry for entry in PUBLISHED if model.tokenizer == "kmer" and entry.shape == shape), None)

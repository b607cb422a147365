"""Outputs of the real weights and tokenizers, by which a copy and our arithmetic can be checked.

Source: the evidence files of github.com/tcztzy/evo.cpp at c281681.
"""

from dataclasses import dataclass

import numpy as np

from readvec.models.info import ModelInfo

TOLERANCE = 1e-3


@dataclass(frozen=True)
class Published:
    """The float32 mean of the last hidden state for a sequence, its tokens, or both."""

    name: str
    shape: tuple[int, int, int | None]  # width, layers, and the k of a Nucleotide Transformer
    first_values: tuple[float, ...] = ()
    norm: float = 0.0
    sequence: str = "ATTCCGATTCCGATTCCG"
    ids: tuple[int, ...] = ()
    start_tokens: int = 1

    def error_of(self, vector: np.ndarray) -> float:
        expected = np.array(self.first_values)
        first = np.abs(vector[: len(expected)] - expected) / np.maximum(1, np.abs(expected))
        return float(max(first.max(), abs(np.linalg.norm(vector) / self.norm - 1)))


_GENOME_OCEAN_IDS = (1, 30, 1104, 1104, 22, 2)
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
    Published(
        "DOEJGI/GenomeOcean-500M",
        (1536, 14, None),
        (-0.183576, -0.140112, -1.177751, -0.259139),
        23.27356,
        ids=_GENOME_OCEAN_IDS,
    ),
    Published(
        "DOEJGI/GenomeOcean-4B",
        (3072, 24, None),
        (-0.166687, 0.204513, 0.343994, 0.027525),
        19.43273,
        ids=_GENOME_OCEAN_IDS,
    ),
    # The source doubled the start token.
    Published(
        "GenerTeam/GENERator-eukaryote-1.2b-base",
        (2048, 26, None),
        (2.753035, 91.807419, -0.027682, -0.644731),
        493.14276,
        "AAAAAATTTTTT",
        ids=(1, 1, 32, 1397),
        start_tokens=2,
    ),
    Published(
        "GenerTeam/GENERator-eukaryote-1.2b-base",
        (2048, 26, None),
        (2.564222, 98.259521, -0.015840, -0.610194),
        497.72988,
        "ACGTNACGTNAC",
        ids=(1, 1, 0, 0),
        start_tokens=2,
    ),
    Published(
        "metagene-ai/METAGENE-1",
        (4096, 32, None),
        sequence="ACGTNACGTNACGTA",
        ids=(252, 290, 11, 7, 8, 290, 11, 7, 8, 38, 4),
    ),
]


def published_like(model: ModelInfo) -> list[Published]:
    """By shape, since a local copy can have any name."""
    if model.tokenizer != "kmer" and not model.decoder:
        return []
    shape = model.width, model.layers, None if model.decoder else model.bases_per_token
    return [entry for entry in PUBLISHED if entry.shape == shape]

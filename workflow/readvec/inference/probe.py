"""The fixed sequences on which a job proves its arithmetic, and the measure that it must meet."""

import numpy as np

from readvec.reads.bases import random_sequences

DRIFT_LIMITS = {"fp32": 1e-4, "bf16": 0.03, "fp16": 0.03}


def probe_sets() -> list[list[str]]:
    """Reads of several lengths, kept apart so that each size of attention kernel gets its turn."""
    short = random_sequences([151] * 12 + [150] * 4 + [125, 101, 90, 76], seed=1)
    short[0] = short[0][:70] + "N" + short[0][71:]
    return [short, *(random_sequences(pair, seed=pair[0]) for pair in ([60, 45], [300, 250], [900, 450]))]


def drift(vectors: np.ndarray, reference: np.ndarray) -> float:
    """The RMS distance from the reference vectors, over their RMS distance from their own mean."""
    reference = reference.astype(np.float64)
    error = np.linalg.norm(vectors - reference)
    spread = np.linalg.norm(reference - reference.mean(axis=0))
    # The first token of the embedding layer is the same for every read, which leaves no spread.
    return float(
        error / (spread if spread > 1e-6 * np.linalg.norm(reference) else np.linalg.norm(reference) or 1)
    )

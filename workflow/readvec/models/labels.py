"""From a classifier's scores to each row's label."""

import numpy as np
import pyarrow as pa

from readvec.models.info import ModelCard


def labels_of(scores: np.ndarray, model: ModelCard) -> pa.StringArray:
    """The label with the highest score. It is null for a head that predicts numbers."""
    if not model.possible_labels:
        return pa.nulls(len(scores), pa.string())
    best = scores.argmax(axis=1)
    if model.scoring == "sigmoid":
        best[scores.max(axis=1) < 0.5] = len(model.labels)
    return pa.array(model.possible_labels, pa.string()).take(best)

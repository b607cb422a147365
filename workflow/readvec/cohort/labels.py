"""Which labels a sample's reads can have, and what to do where it has none. Reading this needs no NumPy."""

from collections.abc import Iterable

from readvec.models.info import ModelCard
from readvec.models.provenance import Provenance

HOW_TO_GET_LABELS = (
    "An earlier release made their tables, without the classifier's head. To embed them again with it, "
    "move their files out of embeddings/ and stats/, and run again."
)


def possible_labels(provenances: Iterable[Provenance]) -> list[str]:
    """Of these tables, each once. One from before readvec ran classifiers has none, whatever its model."""
    models = (ModelCard(**provenance["model"]) for provenance in provenances)
    return list(dict.fromkeys(label for model in models for label in model.possible_labels))

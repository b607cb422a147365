"""Choosing the family that a checkpoint belongs to."""

from pathlib import Path

from readvec.models.checkpoint import Checkpoint
from readvec.models.families import dnabert2, esm
from readvec.models.model import Model

NATIVE_FAMILIES = (esm, dnabert2)


def load_checkpoint(folder: Path) -> Model:
    checkpoint = Checkpoint(folder)
    for family in NATIVE_FAMILIES:
        if family.recognises(checkpoint):
            return family.load(checkpoint)
    from readvec.models.families import stock  # transformers takes seconds to import

    return stock.load(checkpoint)

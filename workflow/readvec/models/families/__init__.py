"""Choosing the family that a checkpoint belongs to."""

from pathlib import Path

from readvec.models.checkpoint import Checkpoint
from readvec.models.families import dnabert2, esm, llama
from readvec.models.model import Model
from readvec.models.transformer import Transformer

NATIVE_FAMILIES = (esm, dnabert2, llama)


def load_checkpoint(folder: Path, base: Path | None = None, checked: bool = False) -> Model:
    """Layers are read only when they are needed. `checked` reads each one now, to find any fault."""
    checkpoint = Checkpoint(folder, base)
    _refuse_unimplemented(checkpoint)
    if not (family := next((family for family in NATIVE_FAMILIES if family.recognises(checkpoint)), None)):
        from readvec.models.families import stock  # transformers takes seconds to import

        return stock.load(checkpoint)
    model: Model = family.load(checkpoint)
    if checked and isinstance(model.network, Transformer):
        for index in range(model.layers):
            model.network.block(index)
        checkpoint.check_all_taken()
    return model


def _refuse_unimplemented(checkpoint: Checkpoint) -> None:
    kind = str(checkpoint.config.get("model_type"))
    if kind.startswith("ntv3") or "num_downsamples" in checkpoint.config:
        checkpoint.refuse(
            "is Nucleotide Transformer v3, which readvec does not run: its convolutions shrink a short read "
            "to two positions. Use Nucleotide Transformer v2."
        )
    is_relative = any("distance_embedding" in name for name in checkpoint.shapes)
    if kind == "prokbert" or (kind == "megatron-bert" and is_relative):
        checkpoint.refuse(
            "is ProkBERT, which readvec does not run: neither its kernels nor transformers have that model's "
            "relative positions. For prokaryotic reads, try DNABERT-2 or GenomeOcean."
        )

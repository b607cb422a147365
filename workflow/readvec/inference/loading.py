"""Making the embedder for a model."""

from os import PathLike
from typing import Any

from readvec.common.errors import ReadvecError
from readvec.common.settings import MODEL_SETTINGS, Settings, parse_settings
from readvec.inference.embedder import Embedder, KmerEmbedder
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo


def load_model(model: str | PathLike[str], **settings: Any) -> Embedder:
    """Load a hub id, a folder or "kmer". Its `embed` turns a list of sequences into an array."""
    if unknown := sorted(settings.keys() - set(MODEL_SETTINGS)):
        raise ReadvecError(f"load_model has no setting '{unknown[0]}'; it takes {', '.join(MODEL_SETTINGS)}")
    parsed = parse_settings({"model": model} | settings)
    return make_embedder(fetch_model(parsed), parsed)


def make_embedder(info: ModelInfo, settings: Settings) -> Embedder:
    """For one process, on the first GPU if there is one."""
    if not info.is_network:
        return KmerEmbedder(info, settings)
    from readvec.inference.devices import choose_device  # `kmer` does without torch
    from readvec.inference.network_embedder import NetworkEmbedder

    return NetworkEmbedder(info, settings, choose_device(settings.device))

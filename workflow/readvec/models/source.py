"""Telling a hub id from a folder from `kmer`, and which of a checkpoint's files matter."""

import re
from collections.abc import Collection
from pathlib import Path

from readvec.errors import ReadvecError
from readvec.files import stamp
from readvec.settings import Settings

KMER = "kmer"

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_DESCRIPTIONS = (
    "config.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
)
_WEIGHTS = (r"model(-\d+-of-\d+)?\.safetensors", r"pytorch_model(-\d+-of-\d+)?\.bin")


def local_folder(model: str) -> Path | None:
    """The folder that `model` names, or None for a hub id or `kmer`."""
    if model == KMER:
        return None
    if Path(model).is_dir():
        return Path(model).absolute()
    if not _HUB_ID.fullmatch(model) or Path(model).is_file():
        raise ReadvecError(f"setting 'model' is '{model}', which is not a folder, a hub id or kmer")
    return None


def weight_files(names: Collection[str]) -> list[str]:
    """One copy of the weights: safetensors where a checkpoint has both kinds."""
    for pattern in _WEIGHTS:
        if found := sorted(name for name in names if re.fullmatch(pattern, name)):
            return found
    return []


def needed_files(names: Collection[str]) -> list[str]:
    weights = weight_files(names)
    indexes = {re.sub(r"-\d+-of-\d+", "", name) + ".index.json" for name in weights}
    return [name for name in (*_DESCRIPTIONS, *indexes) if name in names] + weights


def checkpoint_files(folder: Path) -> list[Path]:
    return [folder / name for name in needed_files({path.name for path in folder.glob("*") if path.exists()})]


def source_identity(settings: Settings) -> str:
    """Changes when the user points at other weights, and not when a branch moves on the hub."""
    if folder := local_folder(settings.model):
        return stamp(checkpoint_files(folder))
    return f"{settings.model}@{settings.revision or 'main'}"

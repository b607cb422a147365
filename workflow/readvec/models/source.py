"""Telling a hub id from a folder from `kmer`, and which of a checkpoint's files matter."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path

from readvec.common.errors import ReadvecError
from readvec.common.files import checksum, digest, stamp
from readvec.common.settings import Settings

KMER = "kmer"

_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
DESCRIPTIONS = (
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
# In order of preference: a checkpoint may hold the same weights in both forms.
WEIGHT_PATTERNS = (
    ("model.safetensors", "model-*-of-*.safetensors", "model.safetensors.index.json"),
    ("pytorch_model.bin", "pytorch_model-*-of-*.bin", "pytorch_model.bin.index.json"),
)


def local_folder(model: str) -> Path | None:
    """The folder that `model` names, or None for a hub id or `kmer`."""
    if model == KMER:
        return None
    if Path(model).is_dir():
        return Path(model).absolute()
    if not _HUB_ID.fullmatch(model) or Path(model).is_file():
        raise ReadvecError(f"setting 'model' is '{model}', which is not a folder, a hub id or kmer")
    return None


def weight_files(folder: Path) -> list[Path]:
    for whole, shards, _ in WEIGHT_PATTERNS:
        if found := list(folder.glob(whole)) or sorted(folder.glob(shards)):
            return found
    return []


def checkpoint_files(folder: Path) -> list[Path]:
    """The files that decide what a checkpoint computes."""
    return [
        path for path in [*(folder / name for name in DESCRIPTIONS), *weight_files(folder)] if path.is_file()
    ]


def checkpoint_stamp(folder: Path) -> str:
    return digest(list(map(stamp, checkpoint_files(folder))))


def weights_checksum(folder: Path, checksum_of: Callable[[Path], str] = checksum) -> str:
    return hashlib.sha256("".join(map(checksum_of, checkpoint_files(folder))).encode()).hexdigest()


def source_identity(settings: Settings) -> str:
    """Of a hub model. It stays the same when a branch moves on."""
    return f"{settings.model}@{settings.revision or 'main'}"

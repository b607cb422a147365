"""Telling a hub id from a folder from `kmer`, and which of a checkpoint's files matter."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from readvec.common.errors import ReadvecError
from readvec.common.files import checksum, digest, read_json, stamp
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
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors", "adapter_model.bin")


def local_folder(model: str, named_by: str = "setting 'model'") -> Path | None:
    """The folder that `model` names, or None for a hub id or `kmer`."""
    if model == KMER:
        return None
    if Path(model).is_dir():
        return Path(model).absolute()
    if not is_hub_id(model):
        raise ReadvecError(f"{named_by} is '{model}', which is not a folder, a hub id or kmer")
    return None


def is_hub_id(model: str) -> bool:
    return bool(_HUB_ID.fullmatch(model)) and not Path(model).is_file()


def weight_files(folder: Path) -> list[Path]:
    for whole, shards, _ in WEIGHT_PATTERNS:
        if found := list(folder.glob(whole)) or sorted(folder.glob(shards)):
            return found
    return []


def read_config(path: Path) -> dict[str, Any]:
    try:
        return dict(read_json(path))
    except (OSError, ValueError, TypeError) as error:
        raise ReadvecError(f"cannot read {path}: {error}") from error


def has_adapter(folder: Path) -> bool:
    return any((folder / name).exists() for name in ADAPTER_FILES)


def adapter_config(folder: Path) -> dict[str, Any]:
    return read_config(folder / ADAPTER_FILES[0])


def adapter_weights(folder: Path) -> Path:
    for name in ADAPTER_FILES[1:]:
        if (folder / name).exists():
            return folder / name
    raise ReadvecError(f"the adapter in {folder} has no {' or '.join(ADAPTER_FILES[1:])}")


def base_of(folder: Path, settings: Settings) -> str | None:
    """The model that the adapter in `folder` goes on. None if there is no adapter, or that lies beside it."""
    if not has_adapter(folder):
        if settings.base_model:
            raise ReadvecError(f"setting 'base_model' is set, but {settings.model} is not an adapter")
        return None
    if settings.base_model:
        return settings.base_model
    if weight_files(folder):
        if adapter_config(folder).get("peft_type") == "IA3":  # LoRA's change can be seen in the weights
            raise ReadvecError(
                f"{settings.model} holds weights and an IA3 adapter, which may have been merged into them. "
                "If it has, move the adapter's files away. If not, set base_model to the same folder."
            )
        return None
    if not (recorded := adapter_config(folder).get("base_model_name_or_path")):
        raise ReadvecError(
            f"the adapter {settings.model} does not say what it was trained on; set base_model"
        )
    return str(recorded)


def checkpoint_files(folder: Path) -> list[Path]:
    """The files that decide what a checkpoint computes."""
    named = [folder / name for name in (*DESCRIPTIONS, *ADAPTER_FILES)]
    return [path for path in [*named, *weight_files(folder)] if path.is_file()]


def checkpoint_stamp(*folders: Path | None) -> str:
    return digest([stamp(file) for folder in folders if folder for file in checkpoint_files(folder)])


def weights_checksum(folder: Path, checksum_of: Callable[[Path], str] = checksum) -> str:
    return hashlib.sha256("".join(map(checksum_of, checkpoint_files(folder))).encode()).hexdigest()


def checksum_on_base(adapter: str, base: str) -> str:
    """Of the model that an adapter and its base make, from those of the two."""
    return hashlib.sha256(f"{adapter}{base}".encode()).hexdigest()


def hub_source(name: str, revision: str | None) -> str:
    """By which a commit is pinned. It stays the same when a branch moves on."""
    return f"{name}@{revision or 'main'}"


def source_identity(settings: Settings) -> str:
    return hub_source(settings.model, settings.revision)

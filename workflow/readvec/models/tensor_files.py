"""Reading the files that hold tensors."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from readvec.common.errors import ReadvecError, first_line


def load_tensors(file: Path) -> dict[str, Tensor]:
    """They are mapped, not read, so the ranks of a node share one copy."""
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # the unpickler, the zip reader and safetensors each have their own
        raise ReadvecError(f"{file} is damaged, or holds more than tensors: {first_line(error)}") from error


def bare_name(name: str) -> str:
    """Without the names of whatever wrapped the network when it was saved."""
    return re.sub(r"^(module\.|_orig_mod\.)*(esm\.|bert\.|model\.)?", "", name)

"""A checkpoint's config and tensors. None of its code is ever run."""

import re
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from readvec.common.errors import ReadvecError, first_line
from readvec.common.files import read_json
from readvec.models.source import weight_files


class Checkpoint:
    """Tensors are mapped, not read, and go by their names inside the bare encoder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.config: dict[str, Any] = read_json(folder / "config.json")
        except (OSError, ValueError) as error:
            raise ReadvecError(f"cannot read {folder / 'config.json'}: {error}") from error
        if not (files := weight_files(folder)):
            raise ReadvecError(
                f"{folder} holds no model.safetensors or pytorch_model.bin, whole or in shards"
            )
        self._untaken = {
            re.sub(r"^(module\.|_orig_mod\.)*(esm\.|bert\.)?", "", name): tensor
            for file in files
            for name, tensor in _load(file).items()
        }
        self.shapes = {name: tuple(tensor.shape) for name, tensor in self._untaken.items()}

    def setting(self, name: str) -> Any:
        if name not in self.config:
            raise ReadvecError(f"{self.folder / 'config.json'} lacks '{name}'")
        return self.config[name]

    def take(self, name: str, *shape: int) -> Tensor:
        if name not in self.shapes:
            raise ReadvecError(f"the checkpoint {self.folder} lacks the tensor {name}")
        if self.shapes[name] != shape:
            raise ReadvecError(
                f"in the checkpoint {self.folder}, the tensor {name} has shape {self.shapes[name]}, "
                f"but its config calls for {shape}"
            )
        tensor = self._untaken.pop(name).float()
        if (
            not tensor.sum().isfinite()
        ):  # attention kernels can turn NaN into zeros, so the output need not show it
            raise ReadvecError(f"in the checkpoint {self.folder}, the tensor {name} holds NaN or infinity")
        return tensor

    def take_layer(self, name: str, *shape: int, bias: bool = True) -> tuple[Tensor, Tensor | None]:
        return self.take(f"{name}.weight", *shape), self.take(f"{name}.bias", shape[0]) if bias else None

    def check_all_taken(self, unused: str) -> None:
        """A tensor of the encoder that has no place means that this is another architecture."""
        for name in self._untaken:
            if name.startswith(("embeddings.", "encoder.")) and not re.search(unused, name):
                raise ReadvecError(
                    f"the checkpoint {self.folder} has a tensor that its config does not explain: {name}"
                )


def _load(file: Path) -> dict[str, Tensor]:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    except Exception as error:  # the unpickler, the zip reader and safetensors each have their own
        raise ReadvecError(f"{file} is damaged, or holds more than tensors: {first_line(error)}") from error

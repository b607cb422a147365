"""A checkpoint's config and tensors, with its adapter if it has one. None of its code is ever run."""

import copy
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, Self

import torch
from torch import Tensor

from readvec.common.errors import ReadvecError
from readvec.models.adapter import Adapter
from readvec.models.source import has_adapter, read_config, weight_files
from readvec.models.tensor_files import bare_name, load_tensors
from readvec.models.weights import CPU

# The heads of pretraining, and buffers that the config implies.
_UNUSED = re.compile(r"^(lm_head|cls|contact_head|pooler)\.|(position_ids|token_type_ids|inv_freq)$")
_TRUNK = ("embeddings.", "encoder.", "embed_tokens.", "layers.", "norm.")
_HEADS = ("classifier.", "score.")


class Checkpoint:
    """`base` holds the weights, where `folder` holds only an adapter. Tensors go by their bare names."""

    def __init__(self, folder: Path, base: Path | None = None) -> None:
        self.folder, self.base = folder, base or folder
        self.config = read_config(self.base / "config.json")
        if not (files := weight_files(self.base)):
            raise ReadvecError(
                f"{self.base} holds no model.safetensors or pytorch_model.bin, whole or in shards"
            )
        self._tensors = {bare_name(name): own for file in files for name, own in load_tensors(file).items()}
        self.adapter = Adapter(folder) if has_adapter(folder) else None
        if self.adapter:
            self._take_on(self.adapter)
        self.shapes = {name: tuple(tensor.shape) for name, tensor in self._tensors.items()}
        self._device = CPU
        self._untaken = dict.fromkeys(self._tensors)

    def _take_on(self, adapter: Adapter) -> None:
        self._tensors |= adapter.whole
        if self.base != self.folder and any(name.startswith(_HEADS) for name in adapter.whole):
            self.config |= {"id2label": None, "problem_type": None}  # those of the head that it replaces
        if (self.folder / "config.json").exists():
            self.config |= read_config(self.folder / "config.json")
        for name, tensor in adapter.whole.items():
            if name.endswith(("word_embeddings.weight", "embed_tokens.weight")):
                self.config["vocab_size"] = len(tensor)
        has_head = any(name.startswith(_HEADS) for name in self._tensors)
        if adapter.config.get("task_type") == "SEQ_CLS" and not has_head:
            raise ReadvecError(f"the adapter in {self.folder} was trained with a head, which was not saved")

    def file(self, name: str) -> Path:
        """An adapter may bring a tokenizer of its own."""
        return self.folder / name if (self.folder / name).exists() else self.base / name

    def setting(self, name: str) -> Any:
        if name not in self.config:
            raise ReadvecError(f"{self.base / 'config.json'} lacks '{name}'")
        return self.config[name]

    def tokenizer_config(self) -> dict[str, Any]:
        return read_config(path) if (path := self.file("tokenizer_config.json")).exists() else {}

    def take(self, name: str, *shape: int) -> Tensor:
        """In float32, with the adapter merged in."""
        if name not in self.shapes:
            self.refuse(f"lacks the tensor {name}")
        if self.shapes[name] != shape:
            hint = ". Is base_model right?" if self.adapter else ""
            self.refuse(
                f"has the tensor {name} with shape {self.shapes[name]}, and its config says {shape}{hint}"
            )
        self._untaken.pop(name, None)
        tensor = self._tensors[name].to(self._device).float()
        tensor = self.adapter.merged(name, tensor) if self.adapter else tensor
        # Attention kernels can turn NaN into zeros, so the output need not show it.
        if self._device == CPU and not tensor.sum().isfinite():
            self.refuse(f"has NaN or infinity in the tensor {name}")
        return tensor

    def take_layer(self, name: str, *shape: int, bias: bool = True) -> tuple[Tensor, Tensor | None]:
        return self.take(f"{name}.weight", *shape), self.take(f"{name}.bias", shape[0]) if bias else None

    def ignore(self, name: str) -> None:
        self._untaken.pop(name, None)

    def reading[Part](self, read: Callable[[Self, int], Part]) -> Callable[[int, torch.device], Part]:
        """The function that runs `read` for a layer, with its tensors taken straight onto a device."""

        def read_onto(index: int, device: torch.device) -> Part:
            there = copy.copy(self)
            there._device = device
            return read(there, index)

        return read_onto

    def check_all_taken(self) -> None:
        """A tensor that has no place means another architecture, or a head whose maths is unknown."""
        for name in self.adapter.changed if self.adapter else ():
            if name not in self.shapes and not _UNUSED.search(name):
                self.refuse(f"adapts the tensor {name}, which {self.base} lacks. Is base_model right?")
        if self.adapter and self.adapter.is_merged_into(self._tensors):
            self.refuse(
                f"has an adapter that has been merged into the weights in {self.base} already. "
                "Name those weights as the model, in a folder without the adapter's files."
            )
        for name in self._untaken:
            if _UNUSED.search(name):
                continue
            if name.startswith(_TRUNK):
                self.refuse(f"has a tensor that its config does not explain: {name}")
            self.refuse_head(name)

    def refuse_head(self, tensor: str) -> NoReturn:
        self.refuse(
            f"has a head that readvec does not know, with the tensor {tensor}.\n"
            "To embed without that head, save a copy without its tensors, as docs/fine-tuned.md shows."
        )

    def refuse_own_code(self) -> None:
        for classes in filter(None, (own.get("auto_map") for own in (self.config, self.tokenizer_config()))):
            names = classes.values() if isinstance(classes, dict) else classes
            listed = ", ".join(sorted(map(str, names)))
            self.refuse(f"needs its own code ({listed}), which readvec neither implements nor runs")

    def refuse(self, why: str) -> NoReturn:
        raise ReadvecError(f"the checkpoint {self.folder} {why}")

"""A PEFT adapter, merged into each tensor as that is read. Shapes: I inputs, O outputs, R rank."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

from torch import Tensor

from readvec.common.errors import ReadvecError
from readvec.models.source import adapter_config, adapter_weights
from readvec.models.tensor_files import bare_name, load_tensors

_PART = re.compile(
    r"(.+)\.(lora_(?:A|B|magnitude_vector)(?:\.weight)?|lora_B\.bias|lora_embedding_[AB]|ia3_l)"
)
_WRAPPER = re.compile(r"\.(base_layer|modules_to_save(\.default)?)\.")
# Any other way to start LoRA, such as PiSSA, alters the base, which the adapter does not record.
_STARTS = (True, False, "gaussian", "eva", "orthogonal")
# peft switches a variant on with a flag, a list or a table. All but these change the maths in other ways.
_UNDERSTOOD = {
    *("use_rslora", "use_dora", "lora_bias", "rank_pattern", "alpha_pattern", "modules_to_save"),
    *("target_modules", "exclude_modules", "feedforward_modules", "layers_to_transform", "layers_pattern"),
    *("init_lora_weights", "init_ia3_weights", "eva_config", "ensure_weight_tying"),
    *("inference_mode", "auto_mapping", "runtime_config"),
}


class Adapter:
    def __init__(self, folder: Path) -> None:
        self.folder, self.config = folder, adapter_config(folder)
        self._refuse_other_kinds()
        self.whole: dict[str, Tensor] = {}  # these replace the base's tensors, or add to them
        self._parts: dict[str, dict[str, Tensor]] = defaultdict(dict)  # by the module that they change
        self._full_names: dict[str, str] = {}
        for name, tensor in load_tensors(adapter_weights(folder)).items():
            name = name.removeprefix("base_model.model.")
            if found := _PART.fullmatch(name):
                self._parts[bare_name(found[1])][found[2].removesuffix(".weight")] = tensor
                self._full_names[bare_name(found[1])] = found[1]
            elif ".original_module." not in name:
                self.whole[bare_name(_WRAPPER.sub(".", name))] = tensor
        if not self._parts:
            self._refuse("it holds no LoRA or IA3 tensors")

    @property
    def changed(self) -> list[str]:
        """The tensors that the base must have."""
        names = [f"{module}.weight" for module in self._parts]
        return names + [f"{module}.bias" for module, parts in self._parts.items() if "lora_B.bias" in parts]

    def is_merged_into(self, weights: Mapping[str, Tensor]) -> bool:
        """Whether they hold LoRA's change already. Others lie at about a right angle to it."""
        overlap = size = noise = 0.0
        for module, parts in islice(self._parts.items(), 16):  # a few tell as much as all
            if "lora_A" in parts and (weight_OI := weights.get(f"{module}.weight")) is not None:
                down_RI = parts["lora_A"].float()
                change_OI = self._scale(module, len(down_RI)) * parts["lora_B"].float() @ down_RI
                overlap += float((change_OI * weight_OI).sum())
                size += float(change_OI.square().sum())
                noise += float(change_OI.square().sum() * weight_OI.float().square().mean())
        return abs(overlap - size) < 0.3 * size and overlap > 5 * noise**0.5

    def merged(self, name: str, tensor: Tensor) -> Tensor:
        module, _, kind = name.rpartition(".")
        if module not in self._parts:
            return tensor
        parts = {part: own.to(tensor) for part, own in self._parts[module].items()}
        if kind == "bias":
            return self._bias(module, tensor, parts)
        try:
            weight_OI = self._weight(module, tensor, parts)
        except KeyError as error:
            self._refuse(f"it lacks the {error.args[0]} weights of {module}")
        except RuntimeError as error:
            self._refuse(f"its tensors for {module} do not fit the base ({error}). Is base_model right?")
        if parts or weight_OI.shape != tensor.shape:
            self._refuse(f"readvec does not understand its tensors for {module}")
        return weight_OI

    def _weight(self, module: str, weight_OI: Tensor, parts: dict[str, Tensor]) -> Tensor:
        """Takes out of `parts` what it has used."""
        if "ia3_l" in parts:  # a column scales the outputs, and a row the inputs
            return weight_OI * parts.pop("ia3_l")
        if "lora_embedding_A" in parts:
            down_RI = parts.pop("lora_embedding_A")
            return weight_OI + self._scale(module, len(down_RI)) * (parts.pop("lora_embedding_B") @ down_RI).T
        down_RI = parts.pop("lora_A")
        weight_OI = weight_OI.addmm(parts.pop("lora_B"), down_RI, alpha=self._scale(module, len(down_RI)))
        if self.config.get("use_dora"):
            return weight_OI * (parts.pop("lora_magnitude_vector") / weight_OI.norm(dim=1))[:, None]
        parts.pop("lora_B.bias", None)
        return weight_OI

    def _bias(self, module: str, bias_O: Tensor, parts: dict[str, Tensor]) -> Tensor:
        if "lora_B.bias" in parts:
            return bias_O + self._scale(module, len(parts["lora_A"])) * parts["lora_B.bias"]
        scales_outputs = "ia3_l" in parts and parts["ia3_l"].shape == (len(bias_O), 1)
        return bias_O * parts["ia3_l"][:, 0] if scales_outputs else bias_O

    def _scale(self, module: str, rank: int) -> float:
        by_pattern: dict[str, Any] = self.config.get("alpha_pattern") or {}
        alphas = (
            alpha
            for pattern, alpha in by_pattern.items()
            if re.fullmatch(rf"(.*\.)?({pattern})", self._full_names[module])
        )
        alpha = next(alphas, self.config["lora_alpha"])
        return alpha / (rank**0.5 if self.config.get("use_rslora") else rank)

    def _refuse_other_kinds(self) -> None:
        if (kind := self.config.get("peft_type")) not in ("LORA", "IA3"):
            self._refuse(f"it is of type {kind}, and readvec merges LORA and IA3")
        if (start := self.config.get("init_lora_weights", True)) not in _STARTS:
            self._refuse(f"its init_lora_weights is {start}, which changed the base")
        for option, value in self.config.items():
            if value and isinstance(value, bool | list | dict) and option not in _UNDERSTOOD:
                self._refuse(f"it sets {option}")

    def _refuse(self, why: str) -> NoReturn:
        raise ReadvecError(
            f"cannot merge the adapter in {self.folder} exactly: {why}\n"
            "Where peft can merge it, save the result of merge_and_unload(), and name that as the model."
        )

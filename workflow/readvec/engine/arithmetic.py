"""The ways to run a network on a device, from the fastest to the safest."""

import copy
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import torch
from torch import Tensor, nn

from readvec.models.attention import flash_attention
from readvec.models.encoder import Encoder, Linear, Steps, activate, add_and_norm, frozen, rotate
from readvec.models.info import ModelInfo
from readvec.models.onednn import pack

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

_CPU_BATCH_TOKENS = 1024  # more would push the activations out of cache
_MAX_GPU_BATCH_TOKENS = 1 << 17
# The work from which compiling wins back its start-up.
_FLOPS_TO_COMPILE = {"cpu": 1e14, "cuda": 5e15}


@dataclass(frozen=True)
class Arithmetic:
    """`fused` is oneDNN on a CPU and FlashAttention on a GPU. `compiled` adds what needs a compiler."""

    precision: str
    kernels: Literal["compiled", "fused", "plain"]

    def __str__(self) -> str:
        return f"{self.precision} with {self.kernels} kernels"


REFERENCE = Arithmetic("fp32", "plain")


def worth_compiling(flops: float, device: torch.device) -> bool:
    return flops >= _FLOPS_TO_COMPILE[device.type]


def native_precisions(device: torch.device) -> list[str]:
    """Without hardware for it, a 16-bit type is far slower than float32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return ["bf16"] * (major >= 8) + ["fp16"] * (major >= 7) + ["fp32"]
    on_arm = platform.machine() == "aarch64" and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return ["bf16"] * (on_arm or torch.cpu._is_avx512_bf16_supported()) + ["fp32"]


def candidates(network: nn.Module, device: torch.device, precision: str, compiling: bool) -> list[Arithmetic]:
    found = []
    for name in native_precisions(device) if precision == "auto" else [precision]:
        if isinstance(network, Encoder):
            found += [Arithmetic(name, "compiled")] * compiling
            found += [Arithmetic(name, "fused")] * _has_fused_kernels(name, device)
        found.append(Arithmetic(name, "plain"))
    return found


def _has_fused_kernels(precision: str, device: torch.device) -> bool:
    if device.type == "cuda":
        return precision != "fp32" and torch.cuda.get_device_capability(device)[0] >= 8
    if not torch.backends.mkldnn.is_available() or precision not in native_precisions(device):
        return False
    # With AVX2 alone, oneDNN's float32 is no faster than the default's.
    return precision == "bf16" or torch.backends.cpu.get_cpu_capability() == "AVX512"


def build(network: nn.Module, arithmetic: Arithmetic, device: torch.device) -> nn.Module:
    """A copy on the device, with the matrices in the chosen type and all else in float32."""
    dtype = DTYPES[arithmetic.precision]
    matrices = {id(p) for m in network.modules() if isinstance(m, Linear | nn.Linear) for p in m.parameters()}
    converted = {
        id(p): frozen(p.to(device, dtype if id(p) in matrices else torch.float32).contiguous())
        for p in network.parameters()
    }
    built: Any = copy.deepcopy(network, converted).to(device)
    built.dtype = dtype
    if arithmetic.kernels == "plain":
        return built

    if arithmetic.kernels == "compiled":
        built.steps = _compiled_steps()
    if _has_fused_kernels(arithmetic.precision, device):
        if device.type == "cpu":
            pack(built, _CPU_BATCH_TOKENS)
        elif arithmetic.kernels == "compiled":
            from readvec.models.tiled_attention import tiled_attention  # only CUDA builds have Triton

            built.steps = replace(built.steps, attention=tiled_attention)
        else:
            built.steps = replace(built.steps, attention=flash_attention)
    return built


@cache
def _compiled_steps() -> Steps:
    """Three small functions serve every layer, and compile in a fraction of the time of a model."""
    return Steps(_compiled(add_and_norm), _compiled(rotate), _compiled(activate))


def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    # For any number of tokens. Widths stay constants, which the kernels need in order to be fast.
    compiled = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> Tensor:
        for argument in arguments:
            if isinstance(argument, Tensor) and argument.ndim > 1:
                torch._dynamo.maybe_mark_dynamic(argument, 0)
        return compiled(*arguments)

    return call


def batch_tokens(info: ModelInfo, device: torch.device) -> int:
    """On a GPU, the power of two whose activations take at most half of the free memory."""
    if device.type == "cpu":
        return _CPU_BATCH_TOKENS
    torch.cuda.empty_cache()
    token_bytes = 4 * (info.layer_weights // info.width + 6 * info.width)
    fitting = max(1, torch.cuda.mem_get_info(device)[0] // 2 // token_bytes)
    return min(_MAX_GPU_BATCH_TOKENS, 1 << (fitting.bit_length() - 1))

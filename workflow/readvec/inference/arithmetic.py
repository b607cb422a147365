"""The ways to run a network on a device, from the fastest to the safest."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal

import torch
from torch import Tensor

from readvec.models.info import ModelInfo
from readvec.models.kernels.attention import flash_attention
from readvec.models.kernels.onednn import packed_expansion, packed_product
from readvec.models.model import Network
from readvec.models.steps import Steps, activate, add_and_norm, expansion, rotate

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


def candidates(network: Network, device: torch.device, precision: str, compiling: bool) -> list[Arithmetic]:
    found = []
    for name in native_precisions(device) if precision == "auto" else [precision]:
        if network.takes_steps:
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


def build(network: Network, arithmetic: Arithmetic, device: torch.device) -> Network:
    return network.running(device, DTYPES[arithmetic.precision], _steps(arithmetic, device))


def _steps(arithmetic: Arithmetic, device: torch.device) -> Steps:
    steps = _compiled_steps() if arithmetic.kernels == "compiled" else Steps()
    if arithmetic.kernels == "plain" or not _has_fused_kernels(arithmetic.precision, device):
        return steps
    if device.type == "cpu":
        return replace(steps, product=packed_product, expansion=packed_expansion)
    if arithmetic.kernels == "compiled":
        from readvec.models.kernels.tiled_attention import tiled_attention  # only CUDA builds have Triton

        return replace(steps, attention=tiled_attention)
    return replace(steps, attention=flash_attention)


@cache
def _compiled_steps() -> Steps:
    """Three small functions serve every layer, and compile in a fraction of the time of a model."""
    return Steps(
        _compiled(add_and_norm), _compiled(rotate), expansion=partial(expansion, activate=_compiled(activate))
    )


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

"""The ways to run a network on a device, from the fastest to the safest."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from readvec.common.errors import ReadvecError
from readvec.common.settings import Settings
from readvec.inference.devices import has_int8, name_of, native_precisions
from readvec.models.info import ModelInfo
from readvec.models.kernels.attention import (
    AfterRotation,
    cudnn_attention,
    flash_attention,
    per_length_attention,
    rotate,
)
from readvec.models.kernels.int8 import Int8Matrix, int8_steps
from readvec.models.kernels.onednn import packed_expansion, packed_product
from readvec.models.model import Network, Running
from readvec.models.steps import Steps, activate, add_and_norm, expansion

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# The kinds of kernels, in the order of their likely speed. docs/performance.md says what each is.
KINDS = ["triton-cudnn", "cudnn", "triton", "compiled", "fused", "plain"]
_WITHOUT_COMPILER = ("fused", "plain")

_LEAST_INT8_WEIGHTS = 1 << 19  # in a layer; with fewer, rounding the inputs costs more than the products gain
_CPU_BATCH_TOKENS = 1024  # more would push the activations out of cache
_INT8_BATCH_TOKENS = 1536  # each batch also reads the float32 matrices once
_MAX_GPU_BATCH_TOKENS = 1 << 17
_MULTIPLY_AND_ADD_AT_ONCE: dict[str, Any] = {"cpp.enable_floating_point_contract_flag": "fast"}
# The work from which compiling and timing win back their start-up.
_FLOPS_TO_COMPILE = {"cpu": 3e13, "cuda": 2e16}


@dataclass(frozen=True)
class Arithmetic:
    precision: str
    kernels: str

    def __str__(self) -> str:
        return f"{self.precision} with {self.kernels} kernels"

    @property
    def is_compiled(self) -> bool:
        return self.kernels not in _WITHOUT_COMPILER


REFERENCE = Arithmetic("fp32", "plain")


def worth_compiling(flops: float, device: torch.device) -> bool:
    return flops >= _FLOPS_TO_COMPILE[device.type]


def available(network: Network, device: torch.device, precisions: list[str]) -> list[Arithmetic]:
    """By speed. On a GPU, a fast kernel of either 16-bit type comes before a slow one."""
    found = [Arithmetic(name, kind) for name in precisions for kind in _kinds(network, device, name)]
    if device.type == "cpu":  # where the precision matters more, and must not depend on a compiler
        return found
    return sorted(
        found, key=lambda way: (way.precision == "fp32", not way.is_compiled, way.kernels == "plain")
    )


def candidates(
    network: Network, device: torch.device, settings: Settings, compiling: bool, long_windows: bool
) -> list[Arithmetic]:
    precisions: list[str] = (
        native_precisions(device) if settings.precision == "auto" else [settings.precision]
    )
    if settings.precision == "auto" and network.layer_weights >= _LEAST_INT8_WEIGHTS:
        precisions = ["int8", *precisions]
    if not (found := available(network, device, precisions)):
        raise ReadvecError(
            "precision int8 needs an x86 CPU with AVX2, and a model that readvec runs natively"
        )
    if settings.kernels == "auto":
        found = [way for way in found if long_windows or "cudnn" not in way.kernels]
        return [way for way in found if compiling or not way.is_compiled]
    if not (pinned := [way for way in found if way.kernels == settings.kernels]):
        raise ReadvecError(
            f"setting 'kernels' is {settings.kernels}, but for this model and precision, "
            f"{name_of(device)} has {', '.join(dict.fromkeys(way.kernels for way in found))}"
        )
    return pinned


def _kinds(network: Network, device: torch.device, precision: str) -> list[str]:
    if precision == "int8":
        return ["compiled", "fused"] if network.takes_steps and has_int8(device) else []
    if not network.takes_steps:
        return ["plain"]
    if not _has_fused_kernels(precision, device):
        return ["compiled", "plain"]
    return KINDS if device.type == "cuda" else ["compiled", "fused", "plain"]


def _has_fused_kernels(precision: str, device: torch.device) -> bool:
    if device.type == "cuda":
        return precision != "fp32" and torch.cuda.get_device_capability(device)[0] >= 8
    if not torch.backends.mkldnn.is_available() or precision not in native_precisions(device):
        return False
    # With AVX2 alone, oneDNN's float32 is no faster than the default's.
    return precision == "bf16" or torch.backends.cpu.get_cpu_capability() == "AVX512"


def build(
    network: Network,
    arithmetic: Arithmetic,
    device: torch.device,
    int8: Mapping[str, Int8Matrix] | None = None,
    streamed: bool = False,
) -> Running:
    if int8 is None:
        return network.running(device, DTYPES[arithmetic.precision], _steps(arithmetic, device), streamed)
    floats = _steps(replace(arithmetic, precision="fp32"), device)
    return network.running(device, torch.float32, int8_steps(int8, floats, _preparing(arithmetic)))


def _preparing(arithmetic: Arithmetic) -> Callable[[Any], Any]:
    """A few small functions serve every layer, and compile in a fraction of the time of a model."""
    return _compiled if arithmetic.is_compiled else lambda function: function


def _steps(arithmetic: Arithmetic, device: torch.device) -> Steps:
    prepared = _preparing(arithmetic)
    steps = Steps(
        prepared(add_and_norm),
        AfterRotation(per_length_attention, prepared(rotate)),
        expansion=partial(expansion, activate=prepared(activate)),
    )
    if arithmetic.kernels == "plain" or not _has_fused_kernels(arithmetic.precision, device):
        return steps
    if device.type == "cpu":
        return replace(steps, product=packed_product, expansion=packed_expansion)

    kernel = cudnn_attention if "cudnn" in arithmetic.kernels else flash_attention
    steps = replace(steps, attention=AfterRotation(kernel, prepared(rotate)))
    if not arithmetic.is_compiled:
        return steps
    # Only CUDA builds of torch come with Triton.
    from readvec.models.kernels.gated_product import fused_expansion
    from readvec.models.kernels.tiled_attention import TiledAttention

    steps = replace(steps, attention=TiledAttention(steps.attention))
    return replace(steps, expansion=fused_expansion) if "triton" in arithmetic.kernels else steps


@cache
def _compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    # It would warn that there is no CUDA, which a job on a CPU does not need.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    # For any number of tokens. Widths stay constants, which the kernels need in order to be fast.
    compiled = torch.compile(function, dynamic=False, options=_MULTIPLY_AND_ADD_AT_ONCE)

    def call(*arguments: Any) -> Tensor:
        for argument in arguments:
            if isinstance(argument, Tensor) and argument.ndim > 1:
                torch._dynamo.maybe_mark_dynamic(argument, 0)
        return compiled(*arguments)

    return call


def batch_tokens(info: ModelInfo, device: torch.device, precision: str = "fp32") -> int:
    """On a GPU, the power of two whose activations take at most half of the free memory."""
    if device.type == "cpu":
        return _INT8_BATCH_TOKENS if precision == "int8" else _CPU_BATCH_TOKENS
    torch.cuda.empty_cache()
    token_bytes = 4 * (info.layer_weights // info.width + 6 * info.width)
    fitting = max(1, torch.cuda.mem_get_info(device)[0] // 2 // token_bytes)
    return min(_MAX_GPU_BATCH_TOKENS, 1 << (fitting.bit_length() - 1))

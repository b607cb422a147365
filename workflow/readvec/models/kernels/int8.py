"""Matrix products in 8-bit integers on the CPU, through oneDNN. Shapes: T tokens, I inputs, O outputs.

The mean of a batch's inputs goes through the float32 matrix, and only what is left of them through the
rounded one. So rounding adds little error that a sample's reads share, whatever they are like.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from readvec.models.kernels.activations import QUICK
from readvec.models.steps import Product, Steps, activate
from readvec.models.weights import Linear

# A CPU without VNNI adds each two neighbouring products in 16 bits. These limits keep that sum from
# overflowing, and share the bits so that inputs and weights add about the same error.
LARGEST_INPUT, LARGEST_PAIR = 204, 160

_USUAL_TOKENS = 1024
_TO_FLOAT32: tuple[Any, ...] = 1.0, 0, torch.float32, "none", [], ""  # the result is not rounded or activated
_MIXED_CHANNELS = 16


class Int8Matrix(NamedTuple):
    """W @ x is about scales * (weights @ mix(gains * x))."""

    gains_I: Tensor
    weights_OI: Tensor  # int8
    scales_O: Tensor


def mix(x_TI: Tensor) -> Tensor:
    """A Hadamard transform across groups of channels, which spreads a large value over its group.

    It serves the feed-forward's second product, whose inputs are mostly near 0 and now and then large.
    """
    pieces = list(x_TI.chunk(_MIXED_CHANNELS, dim=-1))
    for _ in range(_MIXED_CHANNELS.bit_length() - 1):
        pairs = list(zip(pieces[::2], pieces[1::2], strict=True))
        pieces = [a + b for a, b in pairs] + [a - b for a, b in pairs]
    return torch.cat(pieces, dim=-1)


def is_mixed(weight_OI: Tensor) -> bool:
    outputs, inputs = weight_OI.shape
    return inputs > 1.5 * outputs and inputs % _MIXED_CHANNELS == 0


def _to_bytes(x_TI: Tensor, means_I: Tensor, gains_I: Tensor, mixed: bool) -> tuple[Tensor, Tensor, Tensor]:
    """With, for each token, the value of a byte of 0 and that of one step."""
    x_TI = (x_TI - means_I) * gains_I
    x_TI = mix(x_TI) if mixed else x_TI
    lows_T1 = x_TI.amin(dim=-1, keepdim=True)
    steps_T1 = (x_TI.amax(dim=-1, keepdim=True) - lows_T1).clamp(min=1e-20) / LARGEST_INPUT
    return ((x_TI - lows_T1) * (1 / steps_T1) + 0.5).to(torch.uint8), lows_T1, steps_T1


def _to_floats(
    sums_TO: Tensor, lows_T1: Tensor, steps_T1: Tensor, totals_O: Tensor, bias_O: Tensor
) -> Tensor:
    return torch.addcmul(bias_O, lows_T1, totals_O).addcmul_(sums_TO, steps_T1)


def _to_activations(
    activation: str, gated: bool, sums_TO: Tensor, lows_T1: Tensor, steps_T1: Tensor, *by_output: Tensor
) -> Tensor:
    # Half by half, or the compiler would write all the floats to memory and read them again.
    halves = zip(*(x.chunk(1 + gated, dim=-1) for x in (sums_TO, *by_output)), strict=True)
    gates, *values = (_to_floats(sums, lows_T1, steps_T1, *others) for sums, *others in halves)
    passed = QUICK[activation](gates) if torch.compiler.is_compiling() else activate(gates, activation, False)
    return passed.mul_(values[0]) if gated else passed


def int8_steps(
    matrices: Mapping[str, Int8Matrix],
    otherwise: Steps,
    prepared: Callable[[Any], Any] = lambda function: function,
) -> Steps:
    """A product without a matrix stays as `otherwise` has it. `prepared` may compile a function."""

    def product(linear: Linear) -> Product:
        if linear.name not in matrices:
            return otherwise.product(linear)
        return _product(linear, matrices[linear.name], prepared(_to_bytes), prepared(_to_floats))

    def expansion(up: Linear, activation: str, gated: bool) -> Product:
        if up.name not in matrices:
            return otherwise.expansion(up, activation, gated)
        finish = partial(prepared(_to_activations), activation, gated)
        return _product(up, matrices[up.name], prepared(_to_bytes), finish)

    return replace(otherwise, product=product, expansion=expansion)


def _product(
    linear: Linear, matrix: Int8Matrix, to_bytes: Callable[..., Any], finish: Callable[..., Tensor]
) -> Product:
    gains_I, weights_OI, scales_O = matrix
    # With AVX2 alone, oneDNN's convolution of size 1 is faster than its product.
    in_integers = _convolution if torch.backends.cpu.get_cpu_capability() == "AVX2" else _multiplication
    times, totals_O = in_integers(weights_OI, scales_O), weights_OI.sum(dim=1) * scales_O

    def multiply(x_TI: Tensor) -> Tensor:
        means_I = x_TI.mean(dim=0)
        bytes_TI, lows_T1, steps_T1 = to_bytes(x_TI, means_I, gains_I, is_mixed(weights_OI))
        return finish(
            times(bytes_TI), lows_T1, steps_T1, totals_O, F.linear(means_I, linear.weight, linear.bias)
        )

    return multiply


def _multiplication(weights_OI: Tensor, scales_O: Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weights_OI, [_USUAL_TOKENS, weights_OI.shape[1]])
    matrix = packed, scales_O, torch.zeros(len(scales_O), dtype=torch.long), None
    return lambda bytes_TI: torch.ops.onednn.qlinear_pointwise(bytes_TI, 1.0, 0, *matrix, *_TO_FLOAT32)


def _convolution(weights_OI: Tensor, scales_O: Tensor) -> Product:
    pointwise = [1, 1], [0, 0], [1, 1], 1  # stride, padding, dilation and groups
    shape = [1, weights_OI.shape[1], _USUAL_TOKENS, 1]
    packed = torch.ops.onednn.qconv_prepack(weights_OI[..., None, None], scales_O, 1.0, 0, *pointwise, shape)
    matrix = packed, scales_O, torch.zeros(len(scales_O), dtype=torch.long), None

    def convolve(bytes_TI: Tensor) -> Tensor:
        image = bytes_TI[None, :, None].permute(0, 3, 1, 2)
        sums = torch.ops.onednn.qconv_pointwise(image, 1.0, 0, *matrix, *pointwise, *_TO_FLOAT32)
        return sums.permute(0, 2, 3, 1).flatten(0, 2)

    return convolve

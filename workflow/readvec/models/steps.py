"""The steps of a layer in plain torch. models/kernels has faster forms, which a Steps can hold instead.

Shapes: T tokens in a batch, H width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from readvec.models.kernels.attention import AfterRotation, Attention, per_length_attention
from readvec.models.weights import Linear

Product = Callable[[Tensor], Tensor]


def norm(x_TH: Tensor, weight: Tensor, bias: Tensor | None, eps: float, rms: bool) -> Tensor:
    if rms:
        return F.rms_norm(x_TH, weight.shape, weight, eps)
    return F.layer_norm(x_TH, weight.shape, weight, bias, eps)


def add_and_norm(
    x_TH: Tensor,
    update_TH: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    eps: float,
    rms: bool,
    post_norm: bool,
    dtype: torch.dtype,
) -> Tensor:
    """Add to the residual stream in place, and return what the next product takes."""
    x_TH += update_TH
    normed = norm(x_TH, weight, bias, eps, rms)
    if post_norm:
        x_TH.copy_(normed)
    return normed.to(dtype)


def activate(x: Tensor, activation: str, gated: bool) -> Tensor:
    function = F.silu if activation == "silu" else F.gelu
    if not gated:
        return function(x)
    gate, value = x.chunk(2, dim=-1)
    return function(gate).mul_(value)


def product(linear: Linear) -> Product:
    return partial(F.linear, weight=linear.weight, bias=linear.bias)


def expansion(
    up: Linear, activation: str, gated: bool, activate: Callable[..., Tensor] = activate
) -> Product:
    """The feed-forward's first product with its activation, which some hardware does in one go."""
    return lambda x_TH: activate(F.linear(x_TH, up.weight, up.bias), activation, gated)


@dataclass(frozen=True)
class Steps:
    add_and_norm: Callable[..., Tensor] = add_and_norm
    attention: Attention = AfterRotation(per_length_attention)  # noqa: RUF009  (it is frozen)
    # These two are called once for each matrix, and return the function that multiplies by it.
    product: Callable[[Linear], Product] = product
    expansion: Callable[[Linear, str, bool], Product] = expansion

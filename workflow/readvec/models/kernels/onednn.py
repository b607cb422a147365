"""Matrix products on the CPU through oneDNN, with the weights laid out for it once."""

import torch
from torch import Tensor

from readvec.models.steps import Product
from readvec.models.weights import Linear

_POST_OPS: dict[str | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "silu": ("swish", [], ""),
    "gelu": ("gelu", [], "none"),
}
_USUAL_TOKENS = 1024


def packed_product(linear: Linear, activation: str | None = None) -> Product:
    weight, bias = _packed(linear.weight), linear.bias
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, weight, bias, *_POST_OPS[activation])


def packed_expansion(up: Linear, activation: str, gated: bool) -> Product:
    """The activation and the gate are applied as the products are written."""
    if not gated:
        return packed_product(up, activation)
    gate_weight, value_weight = up.weight.chunk(2)
    gate_bias, bias = (None, None) if up.bias is None else up.bias.chunk(2)
    gate, weight = packed_product(Linear(gate_weight, gate_bias), activation), _packed(value_weight)
    return lambda x: torch.ops.mkldnn._linear_pointwise.binary(x, gate(x), weight, bias, "mul")


def _packed(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_TOKENS)

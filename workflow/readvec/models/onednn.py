"""Matrix products on the CPU through oneDNN, with the weights laid out for it once."""

import torch
from torch import Tensor, nn

from readvec.models.encoder import Encoder, EncoderConfig, Expansion, Steps

_POST_OPS: dict[str | None, tuple[str, list[float], str]] = {
    None: ("none", [], ""),
    "silu": ("swish", [], ""),
    "gelu": ("gelu", [], "none"),
}


class PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, rows: int) -> None:
        super().__init__()
        self.packed, self.bias = torch.ops.mkldnn._reorder_linear_weight(weight, rows), bias

    def forward(self, x: Tensor, activation: str | None = None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, *_POST_OPS[activation])

    def times(self, x: Tensor, factor: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, factor, self.packed, self.bias, "mul")


class PackedExpansion(nn.Module):
    """The activation and the gate are applied as the products are written."""

    def __init__(self, up: Expansion, gated: bool, rows: int) -> None:
        super().__init__()
        count = 2 if gated else 1
        biases = [None] * count if up.bias is None else up.bias.chunk(count)
        self.halves = [PackedLinear(w, b, rows) for w, b in zip(up.weight.chunk(count), biases, strict=True)]

    def expand(self, x_TH: Tensor, config: EncoderConfig, steps: Steps) -> Tensor:
        activated = self.halves[0](x_TH, config.activation)
        return self.halves[1].times(x_TH, activated) if config.gated else activated


def pack(encoder: Encoder, rows: int) -> None:
    """`rows` is the usual number of tokens in a batch."""
    for block in encoder.blocks:
        block.add_module("up", PackedExpansion(block.up, encoder.config.gated, rows))
        for name in ("qkv", "mix", "down"):
            linear = getattr(block, name)
            block.add_module(name, PackedLinear(linear.weight, linear.bias, rows))

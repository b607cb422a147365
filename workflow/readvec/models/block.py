"""The weights of one layer."""

from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from readvec.models.weights import Affine, Linear

_HEAD_MULTIPLE = 8  # fast attention kernels need it, and AgroNT's heads have 75 channels


class Block(nn.Module):
    """`qkv` gives the heads of the queries, then those of the keys, then those of the values."""

    def __init__(
        self, attention_norm: Affine, qkv: Linear, mix: Linear, ffn_norm: Affine, up: Linear, down: Linear
    ) -> None:
        super().__init__()
        self.attention_norm, self.qkv, self.mix = attention_norm, qkv, mix
        self.ffn_norm, self.up, self.down = ffn_norm, up, down

    def named(self, name: str) -> Self:
        for part, module in self.named_children():
            if isinstance(module, Linear):
                module.name = f"{name}.{part}"
        return self


def joined(*layers: tuple[Tensor, Tensor | None]) -> Linear:
    """One product in place of several that have the same input."""
    weights, biases = zip(*layers, strict=True)
    return Linear(torch.cat(weights), None if biases[0] is None else torch.cat(biases))


def head_padding(head_size: int) -> int:
    return -head_size % _HEAD_MULTIPLE


def with_wider_heads(block: Block, size: int, is_rotary: bool) -> Block:
    """Add channels of zeros, which change no result."""
    if not (padding := head_padding(size)):
        return block
    halves = 2 if is_rotary else 1

    def widened(rows: Tensor) -> Tensor:
        pieces = rows.unflatten(0, (-1, size // halves)).movedim(1, -1)
        return F.pad(pieces, (0, padding // halves)).movedim(-1, 1).flatten(0, 1)

    # Attention divides by the root of the head size, and the queries make up for its growth.
    weight, bias = block.qkv.weight, block.qkv.bias
    scales = weight.new_ones(len(weight))
    scales[: block.mix.weight.shape[1]] = (1 + padding / size) ** 0.5
    block.qkv = Linear(widened(weight * scales[:, None]), None if bias is None else widened(bias * scales))
    block.mix = Linear(widened(block.mix.weight.T).T.contiguous(), block.mix.bias)
    return block

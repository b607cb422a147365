"""The one transformer encoder behind every native family.

Shapes: T tokens in a batch, H width, A heads, D head size, F feed-forward size.
The residual stream and the rotation are float32, whatever type the matrices have.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from readvec.models.attention import Attention, per_length_attention
from readvec.models.batch import Batch


@dataclass(frozen=True)
class EncoderConfig:
    heads: int
    eps: float
    positions: Literal["rotary", "absolute", "alibi"]
    activation: Literal["silu", "gelu"]
    gated: bool  # the feed-forward's first half is activated, and multiplies its second
    post_norm: bool = False  # each norm replaces the residual stream, instead of branching off it


def frozen(tensor: Tensor) -> nn.Parameter:
    return nn.Parameter(tensor, requires_grad=False)


class Affine(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = frozen(weight)
        self.bias = None if bias is None else frozen(bias)


class Linear(Affine):
    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


def add_and_norm(
    x_TH: Tensor,
    update_TH: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    post_norm: bool,
    dtype: torch.dtype,
) -> Tensor:
    """Add to the residual stream in place, and return what the next product takes."""
    x_TH += update_TH
    normed = F.layer_norm(x_TH, weight.shape, weight, bias, eps)
    if post_norm:
        x_TH.copy_(normed)
    return normed.to(dtype)


def rotate(x_TAD: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    """Turn each pair of channels (j, j + D/2) by its token's angle."""
    halves = x_TAD.unflatten(-1, (2, -1))
    return torch.addcmul(halves * cos, halves.flip(-2), signed_sin).flatten(-2).to(x_TAD.dtype)


def activate(x: Tensor, activation: str, gated: bool) -> Tensor:
    function = F.silu if activation == "silu" else F.gelu
    if not gated:
        return function(x)
    gate, value = x.chunk(2, dim=-1)
    return function(gate).mul_(value)


@dataclass(frozen=True)
class Steps:
    """What lies between the matrix products. The engine swaps in compiled and fused forms."""

    add_and_norm: Callable[..., Tensor] = add_and_norm
    rotate: Callable[..., Tensor] = rotate
    activate: Callable[..., Tensor] = activate
    attention: Attention = per_length_attention


class Expansion(Linear):
    """The feed-forward's first product with its activation, which some hardware does in one go."""

    def expand(self, x_TH: Tensor, config: EncoderConfig, steps: Steps) -> Tensor:
        return steps.activate(self(x_TH), config.activation, config.gated)


class Block(nn.Module):
    def __init__(
        self, attention_norm: Affine, qkv: Linear, mix: Linear, ffn_norm: Affine, up: Expansion, down: Linear
    ) -> None:
        super().__init__()
        self.attention_norm, self.qkv, self.mix = attention_norm, qkv, mix
        self.ffn_norm, self.up, self.down = ffn_norm, up, down


class Encoder(nn.Module):
    """`positions` is the rotary frequencies, the table of absolute positions, or the ALiBi slopes.

    A post-norm model is the same chain of norms and sublayers as a pre-norm one: the norm that ends
    one of its layers is the `attention_norm` of the next.
    """

    def __init__(
        self,
        config: EncoderConfig,
        embeddings: Tensor,
        positions: Tensor,
        blocks: list[Block],
        final_norm: Affine,
    ) -> None:
        super().__init__()
        self.config = config
        self.embeddings, self.positions = frozen(embeddings), frozen(positions)
        self.blocks = cast(list[Block], nn.ModuleList(blocks))
        self.final_norm: Affine | None = final_norm
        self.steps = Steps()
        self.dtype = torch.float32

    def stop_at(self, depth: int) -> None:
        """Keep only what hidden state `depth` needs."""
        if depth < len(self.blocks):
            self.final_norm = self.blocks[depth].attention_norm if self.config.post_norm else None
            self.blocks = self.blocks[:depth]

    def forward(self, batch: Batch) -> Tensor:
        config, steps = self.config, self.steps
        x_TH = F.embedding(batch.ids_T, self.embeddings)
        if config.positions == "absolute":
            x_TH += F.embedding(batch.positions_T, self.positions)
        if config.positions == "rotary":
            angles = batch.positions_T[:, None, None, None] * self.positions
            cos, signed_sin = angles.cos(), torch.cat([-angles.sin(), angles.sin()], dim=2)
        attend = steps.attention(batch, self.positions if config.positions == "alibi" else None, self.dtype)

        def normed(update_TH: Tensor, norm: Affine, dtype: torch.dtype = self.dtype) -> Tensor:
            return steps.add_and_norm(
                x_TH, update_TH, norm.weight, norm.bias, config.eps, config.post_norm, dtype
            )

        update_TH = torch.zeros_like(x_TH, dtype=self.dtype)
        for block in self.blocks:
            qkv = block.qkv(normed(update_TH, block.attention_norm)).unflatten(1, (3 * config.heads, -1))
            qk, v_TAD = qkv.split([2 * config.heads, config.heads], dim=1)
            if config.positions == "rotary":
                qk = steps.rotate(qk, cos, signed_sin)
            q_TAD, k_TAD = qk.chunk(2, dim=1)
            update_TH = block.mix(attend(q_TAD, k_TAD, v_TAD).flatten(1))
            update_TH = block.down(block.up.expand(normed(update_TH, block.ffn_norm), config, steps))
        return normed(update_TH, self.final_norm, torch.float32) if self.final_norm else x_TH + update_TH

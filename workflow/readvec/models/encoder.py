"""The one transformer encoder behind every native family.

Shapes: T tokens in a batch, H width, A heads, D head size.
The residual stream and the rotation are float32, whatever type the matrices have.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from readvec.models.batch import Batch
from readvec.models.kernels.attention import Positions
from readvec.models.steps import Product, Steps
from readvec.models.weights import Affine, Linear, converted, frozen, matrix_entries

# Larger tensors leave a CPU's cache, and the allocator gets each one from the system anew, page by page.
_CPU_FFN_VALUES = 6 << 20
_HEAD_MULTIPLE = 8  # fast attention kernels need it, and AgroNT's heads have 75 channels


@dataclass(frozen=True)
class EncoderConfig:
    heads: int
    eps: float
    positions: Literal["rotary", "absolute", "alibi"]
    activation: Literal["silu", "gelu"]
    gated: bool  # the feed-forward's first half is activated, and multiplies its second
    post_norm: bool = False  # each norm replaces the residual stream, instead of branching off it


class Block(nn.Module):
    """The weights of a layer."""

    def __init__(
        self, attention_norm: Affine, qkv: Linear, mix: Linear, ffn_norm: Affine, up: Linear, down: Linear
    ) -> None:
        super().__init__()
        self.attention_norm, self.qkv, self.mix = attention_norm, qkv, mix
        self.ffn_norm, self.up, self.down = ffn_norm, up, down


class Layer(NamedTuple):
    """A block that is ready to run."""

    attention_norm: Affine
    qkv: Product
    mix: Product
    ffn_norm: Affine
    up: Product
    down: Product
    ffn_tokens: int  # the most that the feed-forward takes at a time

    def feed_forward(self, x_TH: Tensor) -> Tensor:
        pieces = [self.down(self.up(piece)) for piece in x_TH.chunk(-(-len(x_TH) // self.ffn_tokens))]
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


class Encoder(nn.Module):
    """`positions` is the rotary frequencies, the table of absolute positions, or the ALiBi slopes.

    A post-norm model is the same chain of norms and sublayers as a pre-norm one: the norm that ends
    one of its layers is the `attention_norm` of the next.
    """

    takes_steps = True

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
        self.layer_weights = matrix_entries(blocks[0])
        if padding := -(embeddings.shape[1] // config.heads) % _HEAD_MULTIPLE:
            self._widen_heads(padding)
        for name, module in self.named_modules():
            if isinstance(module, Linear):
                module.name = name
        # `running` sets these.
        self.dtype, self.steps = torch.float32, Steps()
        self.layers: list[Layer] = []
        self.first_qkv: Tensor | None = None  # for each token of the vocabulary

    def _widen_heads(self, padding: int) -> None:
        """Add channels of zeros, which change no result."""
        heads, halves = self.config.heads, 2 if self.config.positions == "rotary" else 1
        size = self.embeddings.shape[1] // heads

        def widened(rows: Tensor) -> Tensor:
            pieces = rows.unflatten(0, (-1, size // halves)).movedim(1, -1)
            return F.pad(pieces, (0, padding // halves)).movedim(-1, 1).flatten(0, 1)

        # Attention divides by the root of the head size, and the queries make up for its growth.
        scales = torch.tensor([(1 + padding / size) ** 0.5, 1, 1]).repeat_interleave(heads * size)
        for block in self.blocks:
            weight, bias = block.qkv.weight * scales[:, None], block.qkv.bias
            block.qkv = Linear(widened(weight), None if bias is None else widened(bias * scales))
            block.mix = Linear(widened(block.mix.weight.T).T.contiguous(), block.mix.bias)
        if halves == 2:
            self.positions = frozen(F.pad(self.positions, (0, padding // 2)))

    def stop_at(self, depth: int) -> None:
        if depth < len(self.blocks):
            self.final_norm = self.blocks[depth].attention_norm if self.config.post_norm else None
            self.blocks = self.blocks[:depth]

    def running(self, device: torch.device, dtype: torch.dtype, steps: Steps) -> Self:
        copy = converted(self, device, dtype)
        copy.dtype, copy.steps = dtype, steps
        if self.blocks and self.config.positions != "absolute":
            copy.first_qkv = self._first_qkv().to(device, dtype)
        copy.layers = [
            Layer(
                block.attention_norm,
                steps.product(block.qkv),
                steps.product(block.mix),
                block.ffn_norm,
                steps.expansion(block.up, self.config.activation, self.config.gated),
                steps.product(block.down),
                _CPU_FFN_VALUES // len(block.up.weight) if device.type == "cpu" else 1 << 30,
            )
            for block in copy.blocks
        ]
        del copy.blocks  # a product may keep its matrix in a form of its own
        return copy

    def _first_qkv(self) -> Tensor:
        """It depends on nothing but the token, so it can be looked up."""
        norm, qkv = self.blocks[0].attention_norm, self.blocks[0].qkv
        normed = F.layer_norm(self.embeddings, norm.weight.shape, norm.weight, norm.bias, self.config.eps)
        return F.linear(normed, qkv.weight, qkv.bias)

    def forward(self, batch: Batch) -> Tensor:
        config, steps = self.config, self.steps
        x_TH = F.embedding(batch.ids_T, self.embeddings)
        if config.positions == "absolute":
            x_TH += F.embedding(batch.positions_T, self.positions)
        frequencies, slopes = (
            self.positions if config.positions == kind else None for kind in ("rotary", "alibi")
        )
        attend = steps.attention(batch, Positions(frequencies, slopes), self.dtype)

        def normed(update_TH: Tensor, norm: Affine, dtype: torch.dtype = self.dtype) -> Tensor:
            return steps.add_and_norm(
                x_TH, update_TH, norm.weight, norm.bias, config.eps, config.post_norm, dtype
            )

        update_TH = torch.zeros_like(x_TH, dtype=self.dtype)
        for layer in self.layers:
            input_TH = normed(update_TH, layer.attention_norm)
            if layer is self.layers[0] and self.first_qkv is not None:
                qkv = F.embedding(batch.ids_T, self.first_qkv)
            else:
                qkv = layer.qkv(input_TH)
            mixed_TH = attend(qkv.unflatten(1, (3 * config.heads, -1))).flatten(1)
            if layer is self.layers[-1]:  # from here on, no token depends on another
                x_TH, mixed_TH = batch.wanted(x_TH), batch.wanted(mixed_TH)
            update_TH = layer.feed_forward(normed(layer.mix(mixed_TH), layer.ffn_norm))
        x_TH = normed(update_TH, self.final_norm, torch.float32) if self.final_norm else x_TH + update_TH
        return x_TH if self.layers else batch.wanted(x_TH)

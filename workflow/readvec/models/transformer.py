"""The one transformer behind every native family, encoder or decoder.

Shapes: T tokens in a batch, H width, A heads, D head size.
The residual stream and the rotation are float32, whatever type the matrices have.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from readvec.models.batch import Batch, Output
from readvec.models.block import Block, head_padding, with_wider_heads
from readvec.models.head import Head
from readvec.models.kernels.attention import Pattern
from readvec.models.steps import Product, Steps, norm
from readvec.models.weights import CPU, Affine, converted, frozen, matrix_entries

# Larger tensors leave a CPU's cache, and the allocator gets each one from the system anew, page by page.
_CPU_FFN_VALUES = 6 << 20
_MOST_LOOKED_UP = 1 << 13  # tokens in a vocabulary; a text model's table would outweigh its layers


@dataclass(frozen=True)
class Architecture:
    layers: int
    heads: int
    head_size: int
    eps: float
    positions: Literal["rotary", "absolute", "alibi"]
    activation: Literal["silu", "gelu"]
    gated: bool  # the feed-forward's first half is activated, and multiplies its second
    post_norm: bool = False  # each norm replaces the residual stream, instead of branching off it
    rms: bool = False  # norms do not subtract the mean
    group: int = 1  # query heads that share one head of keys and values
    reach: int | None = None  # in a decoder, a token sees itself and those before it, this many in all


class Transformer(nn.Module):
    """The weights on the host. `positions` is the rotary frequencies, a table, or the ALiBi slopes.

    `read_block` reads a layer from the checkpoint onto a device, so a large model is never there whole in
    float32. A post-norm model is the same chain of norms and sublayers as a pre-norm one: the norm that ends
    one of its layers is the `attention_norm` of the next.
    """

    takes_steps = True

    def __init__(
        self,
        architecture: Architecture,
        embeddings: Tensor,
        positions: Tensor,
        read_block: Callable[[int, torch.device], Block],
        final_norm: Affine,
        head: Head | None,
    ) -> None:
        super().__init__()
        if architecture.positions == "rotary":
            positions = F.pad(positions, (0, head_padding(architecture.head_size) // 2))
        self.architecture, self._read_block = architecture, read_block
        self.embeddings, self.positions = frozen(embeddings), frozen(positions)
        self.final_norm: Affine | None = final_norm
        self.head = head
        self.held = nn.ModuleList()
        self.depth = self.layers = architecture.layers  # the hidden state that is wanted, and how many run

    @cached_property
    def layer_weights(self) -> int:
        return matrix_entries(self._read_block(0, CPU))

    def stop_at(self, depth: int) -> None:
        self.depth = depth
        if depth < self.layers and not self.head:
            self.layers = depth
            self.final_norm = self.block(depth).attention_norm if self.architecture.post_norm else None

    def hold(self) -> None:
        self.held = nn.ModuleList([self.block(index) for index in range(self.layers)])

    def block(self, index: int, device: torch.device = CPU) -> Block:
        if index < len(self.held):
            return cast(Block, self.held[index])
        is_rotary = self.architecture.positions == "rotary"
        block = with_wider_heads(self._read_block(index, device), self.architecture.head_size, is_rotary)
        return block.named(f"blocks.{index}")

    def running(
        self, device: torch.device, dtype: torch.dtype, steps: Steps, streamed: bool = False
    ) -> "RunningTransformer":
        return RunningTransformer(self, device, dtype, steps, streamed)


class Layer(NamedTuple):
    """A block that is ready to run."""

    attention_norm: Affine
    qkv: Product | Tensor  # or, in the first layer, its result for each token of the vocabulary
    mix: Product
    ffn_norm: Affine
    up: Product
    down: Product
    ffn_tokens: int  # the most that the feed-forward takes at a time

    def feed_forward(self, x_TH: Tensor) -> Tensor:
        pieces = [self.down(self.up(piece)) for piece in x_TH.chunk(-(-len(x_TH) // self.ffn_tokens))]
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces)


class RunningTransformer:
    """On a device. If it is `streamed`, each batch sets up the layers anew, one at a time."""

    def __init__(
        self, weights: Transformer, device: torch.device, dtype: torch.dtype, steps: Steps, streamed: bool
    ) -> None:
        self.weights, self.device, self.dtype, self.steps = weights, device, dtype, steps
        self.embeddings, self.positions = weights.embeddings.to(device), weights.positions.to(device)
        self.final_norm = weights.final_norm and converted(weights.final_norm, device, torch.float32)
        self.head = weights.head and converted(weights.head, device, torch.float32)
        is_small = len(self.embeddings) <= _MOST_LOOKED_UP
        self._looks_up = is_small and not streamed and weights.architecture.positions != "absolute"
        self._ready = None if streamed else [self._layer(index) for index in range(weights.layers)]

    def _layer(self, index: int) -> Layer:
        shape, steps = self.weights.architecture, self.steps
        exact = self.weights.block(index, self.device)
        block = converted(exact, self.device, self.dtype)
        return Layer(
            block.attention_norm,
            self._first_qkv(exact) if self._looks_up and index == 0 else steps.product(block.qkv),
            steps.product(block.mix),
            block.ffn_norm,
            steps.expansion(block.up, shape.activation, shape.gated),
            steps.product(block.down),
            _CPU_FFN_VALUES // len(block.up.weight) if self.device.type == "cpu" else 1 << 30,
        )

    def _first_qkv(self, block: Block) -> Tensor:
        """It depends on nothing but the token."""
        shape = self.weights.architecture
        first, qkv = (converted(own, self.device, torch.float32) for own in (block.attention_norm, block.qkv))
        normed = norm(self.embeddings, first.weight, first.bias, shape.eps, shape.rms)
        return F.linear(normed, qkv.weight, qkv.bias).to(self.dtype)

    def _layers(self) -> Iterable[Layer]:
        return map(self._layer, range(self.weights.layers)) if self._ready is None else self._ready

    def __call__(self, batch: Batch) -> Output:
        weights, shape, steps = self.weights, self.weights.architecture, self.steps
        x_TH = F.embedding(batch.ids_T, self.embeddings)
        if shape.positions == "absolute":
            x_TH += F.embedding(batch.positions_T, self.positions)
        frequencies, slopes = (
            self.positions if shape.positions == kind else None for kind in ("rotary", "alibi")
        )
        attend = steps.attention(batch, Pattern(frequencies, slopes, shape.group, shape.reach), self.dtype)

        def normed(update_TH: Tensor, by: Affine, dtype: torch.dtype = self.dtype) -> Tensor:
            return steps.add_and_norm(
                x_TH, update_TH, by.weight, by.bias, shape.eps, shape.rms, shape.post_norm, dtype
            )

        update_TH, states = torch.zeros_like(x_TH, dtype=self.dtype), None
        is_cut_short = weights.layers > 0 and not self.head
        for index, layer in enumerate(self._layers()):
            input_TH = normed(update_TH, layer.attention_norm)
            if index == weights.depth:  # and the rest runs for the head
                states = batch.wanted(x_TH).clone()
            qkv = (
                F.embedding(batch.ids_T, layer.qkv) if isinstance(layer.qkv, Tensor) else layer.qkv(input_TH)
            )
            mixed_TH = attend(qkv.unflatten(1, (shape.heads + 2 * shape.heads // shape.group, -1))).flatten(1)
            if is_cut_short and index == weights.layers - 1:  # from here on, no token depends on another
                x_TH, mixed_TH = batch.wanted(x_TH), batch.wanted(mixed_TH)
            update_TH = layer.feed_forward(normed(layer.mix(mixed_TH), layer.ffn_norm))
        x_TH = normed(update_TH, self.final_norm, torch.float32) if self.final_norm else x_TH + update_TH
        if states is None:
            states = x_TH if is_cut_short else batch.wanted(x_TH)
        return Output(states, self.head(x_TH, batch) if self.head else None)

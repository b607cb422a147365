"""Attention in Triton, for what FlashAttention serves badly: short reads and ALiBi.

FlashAttention works in tiles of 128 by 128 tokens, of which a 150-base read fills a twentieth.
Here a tile is 32 or 64 tokens, and one program takes one tile of one head's queries in one window.
It rotates q and k as it loads them, which spares writing them to memory and reading them again.
"""

from dataclasses import dataclass

import torch
import triton
import triton.language as tl
from torch import Tensor

from readvec.models.batch import Batch
from readvec.models.kernels.attention import Attend, Attention, Pattern

SMALL_TILE, LARGE_TILE = 32, 64


@triton.jit
def _halves(  # type: ignore[no-untyped-def]  # Triton gives annotations a meaning of its own
    rows, places, present, cos, sin, SIZE: tl.constexpr, ROTARY: tl.constexpr, HALF: tl.constexpr
):  # fmt: skip
    """The two halves of one head of q or k, for the tokens at `places` in their window."""
    channel = tl.arange(0, HALF)[None, :]
    inside = present[:, None] & (channel < SIZE // 2)
    low = tl.load(rows + channel, mask=inside, other=0.0)
    high = tl.load(rows + SIZE // 2 + channel, mask=inside, other=0.0)
    if ROTARY:
        cosine = tl.load(cos + places[:, None] * (SIZE // 2) + channel, mask=inside, other=0.0)
        sine = tl.load(sin + places[:, None] * (SIZE // 2) + channel, mask=inside, other=0.0)
        low, high = (low * cosine - high * sine).to(low.dtype), (high * cosine + low * sine).to(low.dtype)
    return low, high


@triton.jit
def attention_kernel(  # type: ignore[no-untyped-def]
    qkv, output, offsets, cos, sin, slopes, scale,
    HEADS: tl.constexpr, GROUP: tl.constexpr, SIZE: tl.constexpr,
    ROTARY: tl.constexpr, ALIBI: tl.constexpr, CAUSAL: tl.constexpr, TILE: tl.constexpr, HALF: tl.constexpr,
):  # fmt: skip
    window, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    first = tl.load(offsets + window)
    length = tl.load(offsets + window + 1) - first
    if tl.program_id(1) * TILE >= length:
        return
    WIDTH: tl.constexpr = HEADS * SIZE
    SHARED: tl.constexpr = WIDTH // GROUP  # the width of the keys, and of the values
    ROW: tl.constexpr = WIDTH + 2 * SHARED
    q = qkv + first.to(tl.int64) * ROW + head * SIZE
    k = qkv + first.to(tl.int64) * ROW + WIDTH + head // GROUP * SIZE
    asking = tl.program_id(1) * TILE + tl.arange(0, TILE)
    q_rows = q + asking[:, None] * ROW
    q_low, q_high = _halves(q_rows, asking, asking < length, cos, sin, SIZE, ROTARY, HALF)
    channel = tl.arange(0, 2 * HALF)[None, :]

    # The softmax is built up over tiles of keys, and rescaled whenever its maximum grows.
    highest = tl.full([TILE], float("-inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, 2 * HALF], tl.float32)
    start = 0
    while start < length:
        at = start + tl.arange(0, TILE)
        k_rows = k + at[:, None] * ROW
        k_low, k_high = _halves(k_rows, at, at < length, cos, sin, SIZE, ROTARY, HALF)
        values = tl.load(k_rows + SHARED + channel, mask=(at < length)[:, None] & (channel < SIZE), other=0.0)
        scores = tl.dot(q_high, tl.trans(k_high), tl.dot(q_low, tl.trans(k_low))) * scale
        if ALIBI:
            scores -= tl.load(slopes + head) * tl.abs(asking[:, None] - at[None, :])
        if CAUSAL:
            scores = tl.where(at[None, :] <= asking[:, None], scores, float("-inf"))
        scores = tl.where((at < length)[None, :], scores, float("-inf"))
        raised = tl.maximum(highest, tl.max(scores, axis=1))
        weights, fading = tl.exp(scores - raised[:, None]), tl.exp(highest - raised)
        total = total * fading + tl.sum(weights, axis=1)
        mixed = mixed * fading[:, None] + tl.dot(weights.to(values.dtype), values)
        highest = raised
        start += TILE
    rows = output + (first + asking).to(tl.int64)[:, None] * WIDTH + head * SIZE
    result = (mixed / total[:, None]).to(q_low.dtype)
    tl.store(rows + channel, result, mask=(asking < length)[:, None] & (channel < SIZE))


@dataclass(frozen=True)
class TiledAttention:
    for_long_windows: Attention

    def __call__(self, batch: Batch, pattern: Pattern, dtype: torch.dtype) -> Attend:
        frequencies, slopes_A, group, reach = pattern
        if (batch.longest > LARGE_TILE and slopes_A is None) or pattern.slides(batch):
            return self.for_long_windows(batch, pattern, dtype)
        tile = SMALL_TILE if batch.longest <= SMALL_TILE else LARGE_TILE
        cos = sin = None
        if frequencies is not None:
            angles = torch.arange(batch.longest, device=frequencies.device)[:, None] * frequencies
            cos, sin = angles.cos(), angles.sin()

        def attend(qkv: Tensor) -> Tensor:
            tokens, heads, size = len(qkv), qkv.shape[1] // (group + 2) * group, qkv.shape[2]
            output = qkv.new_empty(tokens, heads, size)
            attention_kernel[(len(batch.offsets) - 1) * heads, triton.cdiv(batch.longest, tile)](
                qkv.contiguous(), output, batch.offsets, cos, sin, slopes_A, size**-0.5,
                HEADS=heads, GROUP=group, SIZE=size,
                ROTARY=cos is not None, ALIBI=slopes_A is not None, CAUSAL=reach is not None,
                TILE=tile, HALF=max(16, triton.next_power_of_2(size // 2)), num_warps=tile // 16,
            )  # fmt: skip
            return output

        return attend

"""Attention for short reads, in Triton.

FlashAttention works in tiles of 128 by 128 tokens, of which a 150-base read fills a twentieth.
Here one program takes one head of one window, in the smallest tile that holds it.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from readvec.models.attention import Attend, flash_attention
from readvec.models.batch import Batch

MAX_TOKENS = 64


@triton.jit
def attention_kernel(  # type: ignore[no-untyped-def]  # Triton gives annotations a meaning of its own
    q, k, v, output, offsets, slopes, q_stride, k_stride, v_stride, scale,
    HEADS: tl.constexpr, SIZE: tl.constexpr, ALIBI: tl.constexpr, TILE: tl.constexpr, TILE_SIZE: tl.constexpr,
):  # fmt: skip
    window, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    first = tl.load(offsets + window)
    at, channel = tl.arange(0, TILE), tl.arange(0, TILE_SIZE)
    is_token = at < tl.load(offsets + window + 1) - first
    inside = is_token[:, None] & (channel < SIZE)[None, :]
    rows, columns = (first + at).to(tl.int64)[:, None], (head * SIZE + channel)[None, :]

    queries = tl.load(q + rows * q_stride + columns, mask=inside, other=0.0)
    keys = tl.load(k + rows * k_stride + columns, mask=inside, other=0.0)
    values = tl.load(v + rows * v_stride + columns, mask=inside, other=0.0)
    scores = tl.dot(queries, tl.trans(keys)) * scale
    if ALIBI:
        scores -= tl.load(slopes + head) * tl.abs(at[:, None] - at[None, :])
    scores = tl.where(is_token[None, :], scores, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, axis=1)[:, None])
    mixed = tl.dot(weights.to(values.dtype), values) / tl.sum(weights, axis=1)[:, None]
    tl.store(output + rows * (HEADS * SIZE) + columns, mixed.to(values.dtype), mask=inside)


def short_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> Attend:
    if batch.longest > MAX_TOKENS:
        return flash_attention(batch, slopes_A, dtype)
    tile = max(32, triton.next_power_of_2(batch.longest))

    def attend(q_TAD: Tensor, k_TAD: Tensor, v_TAD: Tensor) -> Tensor:
        _, heads, size = q_TAD.shape
        output = q_TAD.new_empty(q_TAD.shape)
        attention_kernel[((len(batch.offsets) - 1) * heads,)](
            q_TAD, k_TAD, v_TAD, output, batch.offsets, slopes_A,
            q_TAD.stride(0), k_TAD.stride(0), v_TAD.stride(0), size**-0.5,
            HEADS=heads, SIZE=size, ALIBI=slopes_A is not None,
            TILE=tile, TILE_SIZE=max(16, triton.next_power_of_2(size)), num_warps=tile // 16,
        )  # fmt: skip
        return output

    return attend

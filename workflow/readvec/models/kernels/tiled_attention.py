"""Attention in Triton, for what FlashAttention serves badly: short reads and ALiBi.

FlashAttention works in tiles of 128 by 128 tokens, of which a 150-base read fills a twentieth.
Here a tile is 32 or 64 tokens, and one program takes one tile of one head's queries in one window.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from readvec.models.batch import Batch
from readvec.models.kernels.attention import Attend, flash_attention

SMALL_TILE, LARGE_TILE = 32, 64


@triton.jit
def attention_kernel(  # type: ignore[no-untyped-def]  # Triton gives annotations a meaning of its own
    q, k, v, output, offsets, slopes, q_stride, k_stride, v_stride, scale,
    HEADS: tl.constexpr, SIZE: tl.constexpr, ALIBI: tl.constexpr, TILE: tl.constexpr, TILE_SIZE: tl.constexpr,
):  # fmt: skip
    window, head = tl.program_id(0) // HEADS, tl.program_id(0) % HEADS
    first = tl.load(offsets + window)
    length = tl.load(offsets + window + 1) - first
    if tl.program_id(1) * TILE >= length:
        return
    channel = tl.arange(0, TILE_SIZE)[None, :]
    columns = head * SIZE + channel
    asking = tl.program_id(1) * TILE + tl.arange(0, TILE)
    rows, inside = (first + asking).to(tl.int64)[:, None], (asking < length)[:, None] & (channel < SIZE)
    queries = tl.load(q + rows * q_stride + columns, mask=inside, other=0.0)

    # The softmax is built up over tiles of keys, and rescaled whenever its maximum grows.
    highest = tl.full([TILE], float("-inf"), tl.float32)
    total = tl.zeros([TILE], tl.float32)
    mixed = tl.zeros([TILE, TILE_SIZE], tl.float32)
    start = 0
    while start < length:
        at = start + tl.arange(0, TILE)
        key_rows, present = (first + at).to(tl.int64)[:, None], (at < length)[:, None] & (channel < SIZE)
        keys = tl.load(k + key_rows * k_stride + columns, mask=present, other=0.0)
        values = tl.load(v + key_rows * v_stride + columns, mask=present, other=0.0)
        scores = tl.dot(queries, tl.trans(keys)) * scale
        if ALIBI:
            scores -= tl.load(slopes + head) * tl.abs(asking[:, None] - at[None, :])
        scores = tl.where((at < length)[None, :], scores, float("-inf"))
        raised = tl.maximum(highest, tl.max(scores, axis=1))
        weights, fading = tl.exp(scores - raised[:, None]), tl.exp(highest - raised)
        total = total * fading + tl.sum(weights, axis=1)
        mixed = mixed * fading[:, None] + tl.dot(weights.to(values.dtype), values)
        highest = raised
        start += TILE
    result = (mixed / total[:, None]).to(queries.dtype)
    tl.store(output + rows * (HEADS * SIZE) + columns, result, mask=inside)


def tiled_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> Attend:
    if batch.longest > LARGE_TILE and slopes_A is None:
        return flash_attention(batch, slopes_A, dtype)
    tile = SMALL_TILE if batch.longest <= SMALL_TILE else LARGE_TILE

    def attend(q_TAD: Tensor, k_TAD: Tensor, v_TAD: Tensor) -> Tensor:
        _, heads, size = q_TAD.shape
        output = q_TAD.new_empty(q_TAD.shape)
        attention_kernel[(len(batch.offsets) - 1) * heads, triton.cdiv(batch.longest, tile)](
            q_TAD, k_TAD, v_TAD, output, batch.offsets, slopes_A,
            q_TAD.stride(0), k_TAD.stride(0), v_TAD.stride(0), size**-0.5,
            HEADS=heads, SIZE=size, ALIBI=slopes_A is not None,
            TILE=tile, TILE_SIZE=max(16, triton.next_power_of_2(size)), num_warps=tile // 16,
        )  # fmt: skip
        return output

    return attend

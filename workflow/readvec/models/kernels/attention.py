"""Attention over windows that lie end to end. Shapes: T tokens, A heads, D head size.

Each form is set up once for a batch, and then called by every layer with q, k and v.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from readvec.models.batch import Batch

Attend = Callable[[Tensor, Tensor, Tensor], Tensor]
Attention = Callable[
    [Batch, Tensor | None, torch.dtype], Attend
]  # from a batch, ALiBi slopes and the type of q


def per_length_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> Attend:
    """Windows of one length are a dense batch, which needs no mask. Runs anywhere."""
    bias = None
    if slopes_A is not None:
        at = torch.arange(batch.longest, device=slopes_A.device)
        bias = (-slopes_A[None, :, None, None] * (at[:, None] - at).abs()).to(dtype)
    sizes = [windows * length for windows, length in batch.runs]

    def attend(*qkv_TAD: Tensor) -> Tensor:
        outputs = []
        for (windows, length), *run in zip(batch.runs, *(x.split(sizes) for x in qkv_TAD), strict=True):
            q, k, v = (x.unflatten(0, (windows, length)).transpose(1, 2) for x in run)
            mask = None if bias is None else bias[..., :length, :length].contiguous()
            outputs.append(F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(0, 1))
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    return attend


def flash_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> Attend:
    """One call for any mix of lengths. Needs a 16-bit type, and an Ampere GPU or newer."""
    if slopes_A is not None:  # torch's build of FlashAttention leaves ALiBi out
        return per_length_attention(batch, slopes_A, dtype)

    def attend(*qkv_TAD: Tensor) -> Tensor:
        size = qkv_TAD[0].shape[-1]
        q, k, v = (F.pad(x, (0, -size % 8)) if size % 8 else x for x in qkv_TAD)
        # The public varlen_attn may choose cuDNN, which plans anew for every shape.
        output, *_ = torch.ops.aten._flash_attention_forward(
            q,
            k,
            v,
            batch.offsets,
            batch.offsets,
            batch.longest,
            batch.longest,
            0.0,
            False,
            False,
            scale=size**-0.5,
        )
        return output[..., :size]

    return attend

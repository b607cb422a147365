"""Attention over windows that lie end to end. Shapes: T tokens, A heads, D head size.

Each form is set up once for a batch, and then called by every layer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from readvec.models.batch import Batch

# From this many tokens, a window counts as long.
LONG_WINDOW = 768


class Positions(NamedTuple):
    """How attention learns where tokens are: in one of these ways, or in neither."""

    frequencies: Tensor | None = None  # rotary, D / 2
    slopes_A: Tensor | None = None  # ALiBi


# From the heads of q, k and v side by side, (T, 3 * A, D), to (T, A, D).
Attend = Callable[[Tensor], Tensor]
Attention = Callable[[Batch, Positions, torch.dtype], Attend]
# A kernel of torch's takes q, k and v apart, and knows no rotation.
AttendApart = Callable[[Tensor, Tensor, Tensor], Tensor]
Kernel = Callable[[Batch, Tensor | None, torch.dtype], AttendApart]


def rotate(x_TAD: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    """Turn each pair of channels (j, j + D/2) by its token's angle."""
    halves = x_TAD.unflatten(-1, (2, -1))
    return torch.addcmul(halves * cos, halves.flip(-2), signed_sin).flatten(-2).to(x_TAD.dtype)


@dataclass(frozen=True)
class AfterRotation:
    """The Attention that rotates q and k, and then runs a kernel of torch's."""

    kernel: Kernel
    rotate: Callable[..., Tensor] = rotate

    def __call__(self, batch: Batch, positions: Positions, dtype: torch.dtype) -> Attend:
        attend_apart = self.kernel(batch, positions.slopes_A, dtype)
        turn = None
        if positions.frequencies is not None:
            angles = batch.positions_T[:, None, None, None] * positions.frequencies
            turn = angles.cos(), torch.cat([-angles.sin(), angles.sin()], dim=2)

        def attend(qkv: Tensor) -> Tensor:
            heads = qkv.shape[1] // 3
            qk, v_TAD = qkv.split([2 * heads, heads], dim=1)
            q_TAD, k_TAD = (self.rotate(qk, *turn) if turn else qk).chunk(2, dim=1)
            return attend_apart(q_TAD, k_TAD, v_TAD)

        return attend


def per_length_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> AttendApart:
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


def flash_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> AttendApart:
    """One call for any mix of lengths. Needs a 16-bit type, and an Ampere GPU or newer."""
    if slopes_A is not None:  # torch's build of FlashAttention leaves ALiBi out
        return per_length_attention(batch, slopes_A, dtype)
    windows = batch.offsets, batch.offsets, batch.longest, batch.longest
    # The public varlen_attn may choose cuDNN, which plans anew for every shape.
    return lambda q, k, v: torch.ops.aten._flash_attention_forward(q, k, v, *windows, 0.0, False, False)[0]


def cudnn_attention(batch: Batch, slopes_A: Tensor | None, dtype: torch.dtype) -> AttendApart:
    """cuDNN for batches of equal long windows, whose few shapes it plans once. FlashAttention for others."""
    (windows, length), *others = batch.runs
    if others or windows == 1 or length < LONG_WINDOW or slopes_A is not None:
        return flash_attention(batch, slopes_A, dtype)
    attend_densely = per_length_attention(batch, None, dtype)

    def attend(*qkv_TAD: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return attend_densely(*qkv_TAD)

    return attend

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


class Pattern(NamedTuple):
    """Which tokens attend to which, and how they learn where they are: in one of two ways, or in neither."""

    frequencies: Tensor | None = None  # rotary, D / 2
    slopes_A: Tensor | None = None  # ALiBi
    group: int = 1  # query heads that share one head of keys and values
    reach: int | None = None  # in a decoder, a token sees itself and those before it, this many in all

    def slides(self, batch: Batch) -> bool:
        return self.reach is not None and self.reach < batch.longest


# From the heads of q, k and v side by side, (T, A + 2 * A / group, D), to (T, A, D).
Attend = Callable[[Tensor], Tensor]
Attention = Callable[[Batch, Pattern, torch.dtype], Attend]
# A kernel of torch's takes q, k and v apart, and knows no rotation.
AttendApart = Callable[[Tensor, Tensor, Tensor], Tensor]
Kernel = Callable[[Batch, Pattern, torch.dtype], AttendApart]


def rotate(x_TAD: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    """Turn each pair of channels (j, j + D/2) by its token's angle."""
    halves = x_TAD.unflatten(-1, (2, -1))
    return torch.addcmul(halves * cos, halves.flip(-2), signed_sin).flatten(-2).to(x_TAD.dtype)


@dataclass(frozen=True)
class AfterRotation:
    """The Attention that rotates q and k, and then runs a kernel of torch's."""

    kernel: Kernel
    rotate: Callable[..., Tensor] = rotate

    def __call__(self, batch: Batch, pattern: Pattern, dtype: torch.dtype) -> Attend:
        attend_apart = self.kernel(batch, pattern, dtype)
        turn = None
        if pattern.frequencies is not None:
            angles = batch.positions_T[:, None, None, None] * pattern.frequencies
            turn = angles.cos(), torch.cat([-angles.sin(), angles.sin()], dim=2)

        def attend(qkv: Tensor) -> Tensor:
            shared = qkv.shape[1] // (pattern.group + 2)
            heads = shared * pattern.group
            qk, v = qkv.split([heads + shared, shared], dim=1)
            q_TAD, k = (self.rotate(qk, *turn) if turn else qk).split([heads, shared], dim=1)
            return attend_apart(q_TAD, k, v)

        return attend


def per_length_attention(batch: Batch, pattern: Pattern, dtype: torch.dtype) -> AttendApart:
    """Windows of one length are a dense batch, which needs no mask. Runs anywhere."""
    bias = _bias(batch, pattern, dtype)
    is_causal = pattern.reach is not None and bias is None
    sizes = [windows * length for windows, length in batch.runs]

    def attend(q_TAD: Tensor, *kv: Tensor) -> Tensor:
        if pattern.group > 1:  # not every kernel behind SDPA can share them
            kv = tuple(x.repeat_interleave(pattern.group, dim=1) for x in kv)
        outputs = []
        for (windows, length), *run in zip(batch.runs, *(x.split(sizes) for x in (q_TAD, *kv)), strict=True):
            q, k, v = (x.unflatten(0, (windows, length)).transpose(1, 2) for x in run)
            mask = None if bias is None else bias[..., :length, :length].contiguous()
            mixed = F.scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal)
            outputs.append(mixed.transpose(1, 2).flatten(0, 1))
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    return attend


def _bias(batch: Batch, pattern: Pattern, dtype: torch.dtype) -> Tensor | None:
    """What is added to the scores of the longest window."""
    if pattern.slopes_A is None and not pattern.slides(batch):
        return None
    at = torch.arange(batch.longest, device=batch.positions_T.device)
    behind = at[:, None] - at
    if pattern.slopes_A is not None:
        return (-pattern.slopes_A[None, :, None, None] * behind.abs()).to(dtype)
    return torch.where((behind >= 0) & (behind < (pattern.reach or 0)), 0, -torch.inf)[None, None].to(dtype)


def flash_attention(batch: Batch, pattern: Pattern, dtype: torch.dtype) -> AttendApart:
    """One call for any mix of lengths. Needs a 16-bit type, and an Ampere GPU or newer."""
    if pattern.slopes_A is not None:  # torch's build of FlashAttention leaves ALiBi out
        return per_length_attention(batch, pattern, dtype)
    options = (
        batch.offsets,
        batch.offsets,
        batch.longest,
        batch.longest,
        0.0,
        pattern.reach is not None,
        False,
    )
    band = {}
    if pattern.reach and pattern.slides(batch):
        band = {"window_size_left": pattern.reach - 1, "window_size_right": 0}
    # The public varlen_attn may choose cuDNN, which plans anew for every shape.
    return lambda q, k, v: torch.ops.aten._flash_attention_forward(q, k, v, *options, **band)[0]


def cudnn_attention(batch: Batch, pattern: Pattern, dtype: torch.dtype) -> AttendApart:
    """cuDNN for batches of equal long windows, whose few shapes it plans once. FlashAttention for others."""
    (windows, length), *others = batch.runs
    if (
        others
        or windows == 1
        or length < LONG_WINDOW
        or pattern.slopes_A is not None
        or pattern.slides(batch)
    ):
        return flash_attention(batch, pattern, dtype)
    attend_densely = per_length_attention(batch, pattern, dtype)

    def attend(*qkv: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return attend_densely(*qkv)

    return attend

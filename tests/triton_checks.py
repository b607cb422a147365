"""Run by test_cuda.py in a process of its own, since Triton chooses its interpreter on import."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget

from readvec.models.batch import Batch
from readvec.models.kernels.attention import per_length_attention
from readvec.models.kernels.tiled_attention import attention_kernel, tiled_attention


def interpret(size, alibi):
    runs = [(1, 27), (2, 26), (1, 1)] if size == 32 else [(1, 64), (1, 33)]
    runs = [(1, 150), *runs] if alibi and size == 24 else runs
    offsets = torch.tensor([0] + [length for count, length in runs for _ in range(count)]).cumsum(0).int()
    batch, slopes = Batch(None, None, offsets, runs), torch.tensor([0.5, 0.1]) if alibi else None
    q, k, v = torch.randn(int(offsets[-1]), 6, size).chunk(3, dim=1)
    ours = tiled_attention(batch, slopes, q.dtype)(q.contiguous(), k, v)
    torch.testing.assert_close(ours, per_length_attention(batch, slopes, q.dtype)(q, k, v))


def compile_for_hopper(size, alibi):
    tile = 32 if size == 32 else 64
    constants = {
        "HEADS": 16,
        "SIZE": size,
        "ALIBI": alibi,
        "TILE": tile,
        "TILE_SIZE": triton.next_power_of_2(size),
    }
    types = ["*bf16"] * 4 + ["*i32", "*fp32"] + ["i32"] * 3 + ["fp32"] + ["constexpr"] * len(constants)
    source = triton.compiler.ASTSource(
        attention_kernel, dict(zip(attention_kernel.arg_names, types, strict=True)), constants
    )
    assert "mma" in triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": tile // 16}).asm["ptx"]


if __name__ == "__main__":
    torch.manual_seed(0)
    for size in (24, 32, 75):
        for alibi in (False, True):
            (interpret if sys.argv[1] == "interpret" else compile_for_hopper)(size, alibi)
            print("ok")

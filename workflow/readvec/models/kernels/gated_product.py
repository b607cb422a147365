"""The feed-forward's first product in Triton, with its bias, activation and gate applied on the way out.

That spares writing the widest tensor of a layer and reading it again. Each gate's row of the matrix lies
beside its value's, so the two results meet in one thread's registers.
"""

from functools import cache

import torch
import triton
import triton.language as tl
from torch import Tensor

from readvec.models.steps import Product
from readvec.models.weights import Linear

# The card times these once for each shape of matrix, and passes over any that its shared memory cannot hold.
CONFIGS = [
    triton.Config({"TOKENS": tokens, "COLUMNS": columns, "DEPTH": depth}, num_warps=warps, num_stages=stages)
    for tokens, columns, depth, warps, stages in [
        (128, 256, 64, 8, 3),
        (128, 128, 64, 8, 3),
        (128, 128, 32, 4, 4),
    ]
]
_TUNING_TOKENS = 1 << 15


@triton.jit(do_not_specialize=["tokens"])
def product_kernel(  # type: ignore[no-untyped-def]  # Triton gives annotations a meaning of its own
    x, weight, bias, output, tokens,
    INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, BIAS: tl.constexpr, SILU: tl.constexpr, GATED: tl.constexpr,
    TOKENS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    # Neighbouring programs share their tokens, and the whole matrix stays in the card's cache.
    ACROSS: tl.constexpr = (OUTPUTS + COLUMNS - 1) // COLUMNS
    tile = tl.program_id(0) % ACROSS
    rows = (tl.program_id(0) // ACROSS * TOKENS + tl.arange(0, TOKENS)).to(tl.int64)
    columns = (tile * COLUMNS + tl.arange(0, COLUMNS)) % OUTPUTS
    along = tl.arange(0, DEPTH)
    # Rows and columns past the end repeat earlier ones, so only the store needs a mask for them.
    x_tile = x + (rows % tokens)[:, None] * INPUTS + along[None, :]
    weight_tile = weight + columns[None, :] * INPUTS + along[:, None]
    sums = tl.zeros([TOKENS, COLUMNS], tl.float32)
    for start in range(0, INPUTS, DEPTH):
        if INPUTS % DEPTH == 0:
            sums = tl.dot(tl.load(x_tile + start), tl.load(weight_tile + start), sums)
        else:
            inside = start + along < INPUTS
            left = tl.load(x_tile + start, mask=inside[None, :], other=0.0)
            sums = tl.dot(left, tl.load(weight_tile + start, mask=inside[:, None], other=0.0), sums)
    if BIAS:
        sums += tl.load(bias + columns)[None, :]

    PER_RESULT: tl.constexpr = 2 if GATED else 1
    if GATED:
        gates, values = tl.split(tl.reshape(sums, [TOKENS, COLUMNS // 2, 2]))
    else:
        gates, values = sums, 1.0
    if SILU:  # noqa: SIM108  (the branch is chosen when the kernel is compiled)
        passed = tl.sigmoid(gates)
    else:
        passed = 0.5 + 0.5 * tl.erf(gates * 0.7071067811865476)
    places = tile * (COLUMNS // PER_RESULT) + tl.arange(0, COLUMNS // PER_RESULT)[None, :]
    tl.store(
        output + rows[:, None] * (OUTPUTS // PER_RESULT) + places,
        (gates * passed * values).to(output.dtype.element_ty),
        mask=(rows < tokens)[:, None] & (places < OUTPUTS // PER_RESULT),
    )


@cache
def tuned_kernel() -> triton.KernelInterface:
    return triton.autotune(CONFIGS, key=["INPUTS", "OUTPUTS", "GATED"], cache_results=True)(product_kernel)


def fused_expansion(up: Linear, activation: str, gated: bool) -> Product:
    weight, bias = (_interleaved(t) if gated and t is not None else t for t in (up.weight, up.bias))
    outputs, inputs = up.weight.shape

    def expand(x_TH: Tensor) -> Tensor:
        tokens = len(x_TH)
        output = x_TH.new_empty(tokens, outputs // (1 + gated))

        def grid(tile: dict[str, int]) -> tuple[int]:
            return (triton.cdiv(tokens, tile["TOKENS"]) * triton.cdiv(outputs, tile["COLUMNS"]),)

        tuned_kernel()[grid](
            x_TH.contiguous(), weight, bias, output, tokens,
            INPUTS=inputs, OUTPUTS=outputs, BIAS=bias is not None, SILU=activation == "silu", GATED=gated,
        )  # fmt: skip
        return output

    if up.weight.is_cuda:  # the first call chooses the tiles, so it must be as large as a batch
        expand(torch.randn(_TUNING_TOKENS, inputs, dtype=up.weight.dtype, device=up.weight.device))
    return expand


def _interleaved(halves: Tensor) -> Tensor:
    return torch.stack(halves.chunk(2), dim=1).flatten(0, 1)

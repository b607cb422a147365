"""Run by test_cuda.py in a process of its own, since Triton chooses its interpreter on import."""

import sys
from functools import partial
from itertools import product

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from helpers import GOLDEN, golden
from readvec import load_model
from readvec.inference import arithmetic
from readvec.inference.forward import Forward
from readvec.models.batch import Batch
from readvec.models.kernels import gated_product
from readvec.models.kernels.attention import AfterRotation, Pattern, per_length_attention
from readvec.models.kernels.tiled_attention import TiledAttention, attention_kernel
from readvec.models.steps import expansion
from readvec.models.weights import Linear

SHARED_MEMORY = {80: 163 << 10, 90: 227 << 10}  # the most that one program can have


class Untuned:
    """Stands in for the autotuner, which needs a GPU to time its tiles."""

    def __init__(self, config):
        self.tiles = config.kwargs

    def __getitem__(self, grid):
        return partial(gated_product.product_kernel[grid], **self.tiles)


def interpret_attention():
    for size, lengths, kind in [
        (24, [27, 26, 26, 1], "rotary"),
        (32, [64, 33], "rotary"),
        (48, [32, 9], "rotary"),
        (80, [40, 2], "absolute"),
        (128, [26], "absolute"),
        (64, [150, 64, 5], "alibi"),
        (96, [33, 32, 1], "decoder"),
        (256, [30, 7], "decoder"),
    ]:
        runs = [(lengths.count(length), length) for length in dict.fromkeys(lengths)]
        places = torch.cat([torch.arange(length) for length in lengths])
        batch = Batch(None, places, torch.tensor([0, *lengths]).cumsum(0).int(), runs)
        pattern = {
            "absolute": Pattern(),
            "rotary": Pattern(torch.rand(size // 2)),
            "alibi": Pattern(slopes_A=torch.tensor([0.5, 0.1])),
            "decoder": Pattern(torch.rand(size // 2), group=3, reach=99),
        }[kind]
        qkv = torch.randn(sum(lengths), 2 * pattern.group + 4, size)
        expected = AfterRotation(per_length_attention)(batch, pattern, qkv.dtype)(qkv)
        for dtype, tolerance in ((torch.float32, 1e-5), (torch.float16, 5e-3)):
            ours = TiledAttention(None)(batch, pattern, dtype)(qkv.to(dtype))
            torch.testing.assert_close(ours.float(), expected, atol=tolerance, rtol=tolerance)
        yield


def interpret_product():
    cases = [
        (1, 64, 256, "silu", True, False),
        (130, 100, 300, "gelu", False, True),
        (9, 96, 600, "gelu", True, True),
    ]
    for config, (tokens, inputs, outputs, activation, gated, bias) in product(gated_product.CONFIGS, cases):
        gated_product.tuned_kernel = partial(Untuned, config)
        up = Linear(torch.randn(outputs, inputs) / inputs**0.5, torch.randn(outputs) if bias else None)
        x = torch.randn(tokens, inputs)
        ours = gated_product.fused_expansion(up, activation, gated)(x)
        torch.testing.assert_close(ours, expansion(up, activation, gated)(x), atol=1e-5, rtol=1e-5)
        yield


def interpret_networks():
    """The steps that an H100 gets, together, against the outputs of each model's own code."""
    gated_product.tuned_kernel = partial(Untuned, gated_product.CONFIGS[0])
    torch.cuda.get_device_capability = lambda device: (9, 0)
    torch.compiler.set_stance("force_eager")
    steps = arithmetic._steps(arithmetic.Arithmetic("fp16", "triton"), torch.device("cuda"))
    for family in ("nt-v2", "nt-v1", "dnabert-2"):
        reads, expected = golden(family)
        model = load_model(GOLDEN / family / "model", device="cpu")
        short = [at for at, read in enumerate(reads) if 50 < len(read) < 200 and "N" not in read][:2]
        forward = Forward(
            model.network.running(model.device, torch.float32, steps), model.device, "mean", 1000
        )
        vectors = forward(model.plan_for([reads[at] for at in short])).vectors.numpy()
        assert np.abs(vectors - expected["mean"][short, -1]).max() < 1e-4
        yield


def compiled(kernel, types, constants, card, **options):
    """As at a launch, which tells the compiler that the tensors are aligned."""
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(types) if kind.startswith("*")}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    binary = triton.compile(source, GPUTarget("cuda", card, 32), options)
    assert "mma" in binary.asm["ptx"]
    assert 0 < binary.metadata.shared <= SHARED_MEMORY[card]
    return binary


def compile_attention():
    for card, (kind, size, tile, pattern) in product(
        SHARED_MEMORY,
        [
            ("*fp16", 24, 32, {"ROTARY": True}),
            ("*bf16", 128, 64, {"ALIBI": True}),
            ("*bf16", 256, 64, {"GROUP": 4, "ROTARY": True, "CAUSAL": True}),
        ],
    ):
        constants = {"HEADS": 16, "GROUP": 1, "SIZE": size, "ROTARY": False, "ALIBI": False, "CAUSAL": False}
        constants |= pattern | {"TILE": tile, "HALF": max(16, size // 2)}
        types = [kind, kind, "*i32", "*fp32", "*fp32", "*fp32", "fp32"]
        compiled(attention_kernel, types, constants, card, num_warps=tile // 16)
        yield


def compile_product():
    cases = [("*fp16", 512, 4096, True), ("*bf16", 1280, 5120, False), ("*fp16", 1024, 8192, True)]
    for card, (config, (kind, inputs, outputs, gated)) in product(
        SHARED_MEMORY, zip(gated_product.CONFIGS, cases, strict=True)
    ):
        constants = {"INPUTS": inputs, "OUTPUTS": outputs, "BIAS": not gated, "SILU": gated, "GATED": gated}
        options = {"num_warps": config.num_warps, "num_stages": config.num_stages}
        binary = compiled(
            gated_product.product_kernel, [kind] * 4 + ["i32"], constants | config.kwargs, card, **options
        )
        # Its loads overlap its products, and Hopper uses its own instructions.
        assert "cp.async" in binary.asm["ptx"]
        assert ("wgmma" in binary.asm["ptx"]) == (card == 90)
        yield


if __name__ == "__main__":
    torch.manual_seed(0)
    checks = [check for name, check in list(globals().items()) if name.startswith(f"{sys.argv[1]}_")]
    print(sum(1 for check in checks for _ in check()), "checks passed")

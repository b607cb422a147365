"""The CUDA path: all that a CPU can check of it, and then the real thing."""

import importlib.util
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch
from benchmarks.checkpoints import SHAPES, write_checkpoint

from helpers import GOLDEN, NT_V2, READVEC, REPO, call, golden, some_reads, unavailable, write_fastq
from readvec import load_model, open_table
from readvec.inference import arithmetic
from readvec.inference.arithmetic import Arithmetic
from readvec.inference.probe import DRIFT_LIMITS, drift
from readvec.models.batch import Batch
from readvec.models.kernels.attention import flash_attention, per_length_attention
from readvec.reads.bases import random_sequences

CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize(
    ("capability", "first_choices"),
    [
        (9, ["bf16 compiled", "bf16 fused", "bf16 plain", "fp16 compiled"]),
        (7, ["fp16 compiled", "fp16 plain", "fp32 compiled"]),
        (6, ["fp32 compiled"]),
    ],
)
def test_each_card_is_offered_what_it_has(monkeypatch, capability, first_choices):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 0))
    found = arithmetic.candidates(load_model(NT_V2, device="cpu").network, CUDA, "auto", compiling=True)
    assert [f"{rung.precision} {rung.kernels}" for rung in found][: len(first_choices)] == first_choices
    assert found[-1] == arithmetic.REFERENCE


def test_the_batch_follows_the_memory(monkeypatch):
    info, sizes = load_model(NT_V2, device="cpu").info, []
    for free in (10**7, 10**8, 10**12):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device, free=free: (free, free))
        sizes.append(arithmetic.batch_tokens(info, CUDA))
    assert sizes == [1024, 16384, 131072]


@pytest.mark.parametrize("size", [32, 75])
def test_the_flash_call_fits_the_operator(size):
    """torch checks the arguments against the operator's schema; a plain loop stands in for the kernel."""

    def kernel(q, k, v, offsets, _, longest, __, dropout, causal, debug, scale):
        assert (q.shape[-1] % 8, offsets.dtype, longest, dropout, causal) == (0, torch.int32, 9, 0, False)
        windows = zip(*(x.split(offsets.diff().tolist()) for x in (q, k, v)), strict=True)
        outputs = [
            torch.einsum("hij,jhd->ihd", (torch.einsum("ihd,jhd->hij", a, b) * scale).softmax(-1), c)
            for a, b, c in windows
        ]
        return torch.cat(outputs), *[torch.empty(0)] * 4

    batch = Batch(None, None, torch.tensor([0, 9, 18, 22], dtype=torch.int32), [(2, 9), (1, 4)])
    qkv = torch.randn(22, 6, size).chunk(3, dim=1)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", kernel, "CPU")
        ours = flash_attention(batch, None, torch.float32)(*qkv)
    torch.testing.assert_close(ours, per_length_attention(batch, None, torch.float32)(*qkv))


@pytest.mark.parametrize("check", ["interpret", "compile"])
def test_the_triton_kernel_without_a_gpu(check, tmp_path):
    if not importlib.util.find_spec("triton"):
        unavailable("triton", "Triton is not installed")
    env = {"TRITON_INTERPRET": str(int(check == "interpret")), "TRITON_CACHE_DIR": str(tmp_path)}
    assert call(sys.executable, REPO / "tests/triton_checks.py", check, env=env).count("ok") == 6


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["nt-v2", "nt-v1", "dnabert-2"])
@pytest.mark.parametrize("rung", ["fp32 plain", "fp16 plain", "fp16 fused", "fp16 compiled", "bf16 compiled"])
def test_golden_vectors_on_a_gpu(monkeypatch, family, rung):
    torch._dynamo.reset()
    if rung.split()[0] not in arithmetic.native_precisions(CUDA):
        pytest.skip("this card lacks the type")
    monkeypatch.setattr(arithmetic, "candidates", lambda *_: [Arithmetic(*rung.split())])
    monkeypatch.setitem(DRIFT_LIMITS, "bf16", 0.1)
    reads, expected = golden(family)
    model = load_model(GOLDEN / family / "model", device="cuda", output_dtype="float32")
    for chosen in (
        np.argsort(list(map(len, reads)))[:10],
        np.arange(len(reads)),
    ):  # short ones take their own kernel
        assert (
            drift(model.embed([reads[at] for at in chosen]), expected["mean"][chosen, -1])
            < DRIFT_LIMITS[rung[:4]]
        )


@pytest.mark.gpu
def test_the_fastest_path_holds_at_full_size_and_never_waits(tmp_path):
    torch._dynamo.reset()
    folder, reads = (
        write_checkpoint(tmp_path, SHAPES["nt-v2-50m"]),
        random_sequences([150] * 20_000 + [12] * 70_000),
    )
    model = load_model(folder, device="cuda")
    model.expect(10**9, 10**11)
    torch.cuda.set_sync_debug_mode("error")
    try:
        model._forward(model._prepare(pa.array(reads, pa.large_string())))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    reference = load_model(folder, device="cpu", precision="fp32", output_dtype="float32").embed(
        reads[:20_000:200]
    )
    assert drift(model.embed(reads)[:20_000:200], reference) < 0.03
    assert (model.method.kernels, model.method.stepped_down) == ("compiled", ())


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", ["auto", "3"])
def test_a_job_on_all_gpus(tmp_path, ranks):
    reads = some_reads(2000)
    options = [
        "--model",
        NT_V2,
        "--precision",
        "fp32",
        "--device",
        "cuda",
        "--ranks",
        ranks,
        "--chunk-bases",
        9000,
    ]
    call(*READVEC, "embed", write_fastq(tmp_path / "r.fq", reads), "-o", tmp_path / "t.parquet", *options)
    assert (
        drift(
            open_table(tmp_path / "t.parquet").vectors(),
            load_model(NT_V2, device="cpu", precision="fp32").embed(reads),
        )
        < 0.002
    )

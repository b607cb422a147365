"""The CUDA path: all that a CPU can check of it, and then the real thing."""

import importlib.util
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from benchmarks.checkpoints import SHAPES, write_checkpoint
from torch._subclasses import FakeTensorMode

from fine_tuned import save_decoder
from helpers import GOLDEN, NT_V2, REPO, call, golden, some_reads, unavailable
from readvec import ReadvecError, load_model
from readvec.common.settings import with_defaults
from readvec.inference import arithmetic, devices, tuning
from readvec.inference.accuracy import drift, limits_of
from readvec.inference.arithmetic import KINDS, Arithmetic
from readvec.inference.forward import Forward
from readvec.models.batch import Batch
from readvec.models.kernels.attention import Pattern, flash_attention, per_length_attention
from readvec.reads.bases import random_sequences

CUDA = torch.device("cuda", 0)
# Without a driver, torch cannot choose an attention kernel even for fake CUDA tensors. Any device but the
# host's shows the same faults.
FAKE = CUDA if torch.cuda.is_available() else torch.device("meta")
FAMILIES = ["nt-v2", "nt-v1", "dnabert-2"]


def card(monkeypatch, capability):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 0))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "the card")


def offered(compiling=True, long_windows=False, **chosen):
    network = load_model(NT_V2, device="cpu").network
    found = arithmetic.candidates(network, CUDA, with_defaults(**chosen), compiling, long_windows)
    return ", ".join(f"{way.precision} {way.kernels}" for way in found)


def needs_triton():
    if not importlib.util.find_spec("triton"):
        unavailable("triton", "Triton is not installed")


@pytest.mark.parametrize(
    ("capability", "job", "expected"),
    [
        (9, {}, "fp16 triton, fp16 compiled, bf16 triton, bf16 compiled, fp16 fused, bf16 fused, fp16 plain"),
        (9, {"long_windows": True}, "fp16 triton-cudnn, fp16 cudnn, fp16 triton, fp16 compiled, bf16"),
        (8, {"compiling": False}, "fp16 fused, bf16 fused, fp16 plain, bf16 plain, fp32 plain"),
        (8, {"compiling": False, "kernels": "triton"}, "fp16 triton, bf16 triton"),
        (7, {}, "fp16 compiled, fp16 plain, fp32 compiled, fp32 plain"),
        (6, {}, "fp32 compiled, fp32 plain"),
    ],
)
def test_each_card_is_offered_what_it_has_in_the_order_of_speed(monkeypatch, capability, job, expected):
    card(monkeypatch, capability)
    assert offered(**job).startswith(expected)


def test_kernels_that_a_card_lacks_are_refused(monkeypatch):
    card(monkeypatch, 7)
    with pytest.raises(ReadvecError, match=r"'kernels' is triton, but .* the card has compiled, plain"):
        offered(kernels="triton")


def test_the_fastest_kernels_come_first_and_are_timed_once(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    clock, tried = [0.0], []
    monkeypatch.setattr(tuning, "time", SimpleNamespace(perf_counter=lambda: clock[0]))
    ways = [Arithmetic(name, kind) for name in ("fp16", "bf16") for kind in KINDS[1:]] + [
        arithmetic.REFERENCE
    ]

    def trial(way):
        tried.append(way.kernels)
        seconds = {"triton": 3, "compiled": 2, "fused": 4}[way.kernels]  # and cudnn fails
        return lambda: clock.__setitem__(0, clock[0] + seconds)

    for _ in range(2):
        order = [f"{way.precision} {way.kernels}" for way in tuning.fastest_first(ways, trial, ["H100"])]
        assert order[:5] == ["fp16 compiled", "bf16 compiled", "fp16 triton", "bf16 triton", "fp16 fused"]
        assert (order[-1], tried) == ("fp32 plain", ["cudnn", "triton", "compiled", "fused"])
    tuning.fastest_first(ways, trial, ["A100"])
    assert len(tried) == 8


def test_a_large_job_runs_the_kind_that_it_timed_fastest(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(arithmetic, "_has_fused_kernels", lambda *_: True)
    seconds = tuning._seconds
    monkeypatch.setattr(tuning, "_seconds", lambda way, trial: seconds(way, trial) + 999 * way.is_compiled)
    model = load_model(NT_V2, device="cpu", precision="fp32")
    model.computes_in_background = True
    with torch.compiler.set_stance("force_eager"):
        model.expect(10**10, 10**12)
    assert (model.method.kernels, model.method.stepped_down) == ("fused", ())


def test_the_batch_follows_the_memory(monkeypatch):
    info, sizes = load_model(NT_V2, device="cpu").info, []
    for free in (10**7, 10**8, 10**12):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device, free=free: (free, free))
        sizes.append(arithmetic.batch_tokens(info, CUDA))
    assert sizes == [1024, 16384, 131072]


@pytest.mark.parametrize(
    ("failing", "error", "message"),
    [
        ((torch.cuda, "init"), "The NVIDIA driver on your system is too old\nmore", "is too old\nInstall"),
        (
            (torch, "ones"),
            "CUDA error: no kernel image is available for execution",
            "no kernel image.*\n.*V100",
        ),
    ],
)
def test_gpus_that_torch_cannot_use(monkeypatch, failing, error, message):
    def fail(*_, **__):
        raise RuntimeError(error)

    for name, result in {"init": None, "device_count": 1, "set_device": None}.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, result=result: result)
    monkeypatch.setattr(*failing, fail)
    with pytest.raises(ReadvecError, match=f"cannot use them: .*{message}.*device=cpu"):
        devices.choose_device("cuda")


@pytest.mark.parametrize("pattern", [Pattern(), Pattern(group=2, reach=99), Pattern(reach=3)])
def test_the_flash_call_fits_the_operator(pattern):
    """torch checks the arguments against the operator's schema; a plain loop stands in for the kernel."""

    def kernel(q, k, v, offsets, _, longest, __, dropout, causal, debug, window_size_left=99, **band):
        assert (offsets.dtype, longest, dropout, band.get("window_size_right", 0)) == (torch.int32, 9, 0, 0)
        k, v = (x[:, torch.arange(q.shape[1]) * x.shape[1] // q.shape[1]] for x in (k, v))
        outputs = []
        for a, b, c in zip(*(x.split(offsets.diff().tolist()) for x in (q, k, v)), strict=True):
            seen = torch.ones(len(a), len(a)).tril(0 if causal else 99).triu(-window_size_left)
            weights = (torch.einsum("ihd,jhd->hij", a, b) / 32**0.5 + seen.log()).softmax(-1)
            outputs.append(torch.einsum("hij,jhd->ihd", weights, c))
        return torch.cat(outputs), *[torch.empty(0)] * 4

    offsets = torch.tensor([0, 9, 18, 22], dtype=torch.int32)
    batch = Batch(None, torch.zeros(22), offsets, [(2, 9), (1, 4)])
    qkv = torch.randn(22, 4, 32), *torch.randn(2, 22, 4 // pattern.group, 32)
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("_flash_attention_forward", kernel, "CPU")
        ours = flash_attention(batch, pattern, torch.float32)(*qkv)
    torch.testing.assert_close(ours, per_length_attention(batch, pattern, torch.float32)(*qkv))


class Launches:
    """Stands in for a Triton kernel, and checks the tensors that it is given."""

    def __init__(self):
        self.count = 0

    def __getitem__(self, grid):
        def launch(*arguments, **constants):
            tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
            assert all(tensor.device == FAKE and tensor.is_contiguous() for tensor in tensors)
            assert tensors[0].dtype == tensors[1].dtype != torch.float32
            assert constants.get("SIZE", 8) % 8 == 0
            self.count += 1

        return launch


@pytest.fixture(scope="module")
def decoder(tmp_path_factory):
    save_decoder(
        folder := tmp_path_factory.mktemp("decoder"),
        task="SequenceClassification",
        max_position_embeddings=800,
    )
    return folder


@pytest.mark.parametrize("family", [*FAMILIES, "decoder"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_on_fake_cuda_tensors(monkeypatch, family, kind, decoder):
    """They have a device, a type and a shape, but no values: a step that waited for one would raise."""
    needs_triton()
    card(monkeypatch, 9)
    attention, product = Launches(), Launches()
    monkeypatch.setattr("readvec.models.kernels.tiled_attention.attention_kernel", attention)
    monkeypatch.setattr("readvec.models.kernels.gated_product.tuned_kernel", lambda: product)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda self: self)
    model = load_model(
        decoder if family == "decoder" else GOLDEN / family / "model", device="cpu", strand="both"
    )
    reads = [
        *random_sequences([model.info.window_bases] * 2 + [model.info.window_bases + 50]),
        *some_reads(12),
    ]
    plan, way = model.plan_for(reads), Arithmetic("fp16" if kind != "fused" else "bf16", kind)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.compiler.set_stance("force_eager"):
        network = model.network.running(FAKE, arithmetic.DTYPES[way.precision], arithmetic._steps(way, CUDA))
        vectors, scores = Forward(
            network, FAKE, "max" if kind == "plain" else "mean", 4096, family == "decoder"
        )(plan)
    assert (vectors.shape, scores.shape) == ((len(reads), model.width), (len(reads), len(model.labels)))
    assert (vectors.dtype, vectors.device) == (torch.float32, FAKE)
    assert (attention.count > 0, product.count > 0) == (way.is_compiled, "triton" in kind)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "count"), [("interpret", 20), pytest.param("compile", 12, marks=pytest.mark.release)]
)
def test_the_triton_kernels_without_a_gpu(check, count, tmp_path):
    needs_triton()
    env = {"TRITON_INTERPRET": str(int(check == "interpret")), "TRITON_CACHE_DIR": str(tmp_path)}
    assert f"{count} checks passed" in call(sys.executable, REPO / "tests/triton_checks.py", check, env=env)


@pytest.mark.gpu
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("precision", ["fp32", "fp16", "bf16"])
def test_golden_vectors_on_a_gpu(family, precision):
    reads, expected = golden(family)
    model = load_model(GOLDEN / family / "model", device="cuda")
    torch.compiler.reset()
    for way in arithmetic.available(model.network, CUDA, [precision]):
        # Short reads take a kernel of their own.
        for chosen in (np.argsort(list(map(len, reads)))[:10], np.arange(len(reads))):
            vectors = model.forward_in(way)(model.plan_for([reads[at] for at in chosen])).on_host()[0]
            assert drift(vectors, expected["mean"][chosen, -1]) < limits_of(precision).drift, way


@pytest.mark.gpu
def test_the_fastest_path_holds_at_full_size_and_never_waits(tmp_path):
    torch.compiler.reset()
    folder = write_checkpoint(tmp_path, SHAPES["nt-v2-50m"])
    reads = random_sequences([150] * 20_000 + [12] * 70_000)
    model = load_model(folder, device="cuda")
    model.expect(10**9, 10**11, reads)
    torch.cuda.set_sync_debug_mode("error")
    try:
        model._forward(model.plan_for(reads))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    exact = load_model(folder, device="cpu", precision="fp32", output_dtype="float32")
    assert drift(model.embed(reads)[:20_000:200], exact.embed(reads[:20_000:200])) < 0.03
    assert (model.arithmetic.is_compiled, model.method.stepped_down) == (True, ())

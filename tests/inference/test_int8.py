"""Calibrated int8 on the CPU."""

import numpy as np
import pytest
import torch
from benchmarks.checkpoints import Shape, write_checkpoint
from hypothesis import given
from hypothesis import strategies as st

from helpers import GOLDEN, NT_V2, some_reads
from readvec import ReadvecError, load_model
from readvec.inference import arithmetic, calibration
from readvec.inference.accuracy import error_of, limits_of, varied_sequences
from readvec.inference.devices import has_int8
from readvec.models.kernels.activations import QUICK
from readvec.models.kernels.int8 import LARGEST_INPUT, LARGEST_PAIR, int8_steps, mix
from readvec.models.rounding import rounded
from readvec.models.steps import Steps
from readvec.models.weights import Linear
from readvec.reads.bases import random_sequences

pytestmark = pytest.mark.skipif(not has_int8(torch.device("cpu")), reason="int8 needs an x86 CPU with AVX2")


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/readvec"


def on_cpu(model, **settings):
    return load_model(model, **{"device": "cpu", "output_dtype": "float32", "precision": "int8"} | settings)


def within_limits(vectors, reference):
    return error_of(vectors, reference).excess_over(limits_of("int8")) is None


def test_mixing_keeps_lengths_and_angles():
    mixed = mix(torch.eye(48))
    torch.testing.assert_close(mixed @ mixed.T, 16 * torch.eye(48))


@given(st.integers(0, 999), st.sampled_from([(24, 96), (96, 24), (31, 31)]), st.integers(1, 300))
@pytest.mark.parametrize("cpu", ["AVX2", "AVX512"])
def test_a_product_is_near_float32_and_never_overflows(monkeypatch, cpu, seed, shape, tokens):
    """With channels of very different sizes, far from 0, and moved since the calibration."""
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: cpu)
    rng = torch.Generator().manual_seed(seed)
    linear = Linear(torch.randn(shape, generator=rng) + seed % 2, torch.randn(shape[0], generator=rng))
    sizes, means = torch.randn(2, shape[1], generator=rng).exp()
    typical, x = (torch.randn(rows, shape[1], generator=rng) * sizes + means for rows in (500, tokens))
    matrix = rounded(linear.weight, typical)
    pairs = matrix.weights_OI[:, :-1:2].int() + matrix.weights_OI[:, 1::2]
    assert pairs.abs().max() <= LARGEST_PAIR and LARGEST_PAIR * LARGEST_INPUT < 2**15

    exact = Steps().product(linear)
    error = int8_steps({"": matrix}, Steps()).product(linear)(x + 50) - exact(x + 50)
    assert error.square().mean().sqrt() < 0.03 * exact(typical).std(dim=0).mean()


@pytest.mark.parametrize("family", ["nt-v2", "nt-v1", "dnabert-2"])
def test_every_family(family, empty_cache):
    folder, reads = GOLDEN / family / "model", varied_sequences([150, 250, 900] * 20, seed=7)
    vectors, exact = on_cpu(folder).embed(reads), on_cpu(folder, precision="fp32").embed(reads)
    assert within_limits(vectors, exact)
    assert error_of(vectors, exact).drift > 1e-3


def test_long_windows_lose_the_error_that_they_share_and_short_reads_need_no_such_step(empty_cache):
    model, exact = on_cpu(NT_V2), on_cpu(NT_V2, precision="fp32")
    short, windows = some_reads(20), random_sequences([6000] * 24, seed=8)
    before = model.embed(short)
    assert not list(empty_cache.glob("*shift*"))
    expected, vectors = exact.embed(windows), model.embed(windows)
    uncorrected = vectors + model._calibration._shared_error.numpy()
    assert error_of(vectors, expected).bias < 0.6 * error_of(uncorrected, expected).bias
    assert np.array_equal(model.embed(short), before)


def test_calibration_is_the_same_each_time_and_happens_once(empty_cache, monkeypatch):
    reads = some_reads(20)
    first = on_cpu(NT_V2).embed(reads)
    (path,) = empty_cache.glob("*.safetensors")
    saved = path.read_bytes()
    path.write_bytes(saved[:99])
    on_cpu(NT_V2).embed(["ACGT" * 99])
    assert path.read_bytes() == saved
    monkeypatch.setattr(calibration, "rounded", lambda *_: pytest.fail("it calibrated again"))
    assert np.array_equal(on_cpu(NT_V2).embed(reads), first)


def test_the_product_that_does_most_harm_stays_in_float32(empty_cache, monkeypatch):
    whole = on_cpu(NT_V2)._calibration.matrices.keys()
    harmful = on_cpu(NT_V2).network.block(1).mix.weight

    def spoilt(weight, inputs):
        matrix = rounded(weight, inputs)
        return matrix._replace(scales_O=matrix.scales_O * 2) if torch.equal(weight, harmful) else matrix

    monkeypatch.setattr(calibration, "rounded", spoilt)
    monkeypatch.setattr(calibration, "_VERSION", 0)
    assert "blocks.1.mix" in whole - on_cpu(NT_V2)._calibration.matrices.keys()


def test_where_int8_cannot_pass_auto_steps_down(empty_cache, monkeypatch):
    monkeypatch.setattr(calibration, "_AIMED_DRIFT", 1e-5)
    monkeypatch.setattr(arithmetic, "_LEAST_INT8_WEIGHTS", 0)
    model = on_cpu(NT_V2, precision="auto")
    model.embed(["ACGT"])
    assert model.method.precision != "int8"
    assert "calibration could not bring it near enough" in model.method.stepped_down[0]
    with pytest.raises(ReadvecError, match="cannot run in int8: calibration could not"):
        on_cpu(NT_V2).embed(["ACGT"])


@pytest.mark.slow
def test_every_size_of_sample_gets_the_same_precision(tmp_path, empty_cache):
    folder, reads = write_checkpoint(tmp_path, Shape("nt-v2", 192, 2, 6)), varied_sequences([150] * 70)
    for count, bases in ((1, 150), (3, 450), (70, 10**4), (70, 10**12)):
        model = on_cpu(folder, precision="auto")
        model.expect(bases // 150, bases, reads[:count])
        assert (model.method.precision, model.arithmetic.is_compiled) == ("int8", bases > 10**9)
    assert within_limits(model.embed(reads), on_cpu(folder, precision="fp32").embed(reads))


@pytest.mark.parametrize("name", QUICK)
def test_a_quick_activation_is_near_the_exact_one_for_any_value(name):
    x = torch.cat([torch.linspace(-50, 50, 10_001), torch.tensor([-1e5, 1e5])])
    torch.testing.assert_close(QUICK[name](x), getattr(torch.nn.functional, name)(x), atol=1e-4, rtol=0)

import re
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from helpers import GOLDEN, NT_V2, call, chunked_job, embed_here, golden, some_reads
from readvec import ReadvecError, load_model
from readvec.inference import arithmetic, network_embedder, self_check
from readvec.inference.accuracy import Error, drift, error_of, spread_of
from readvec.inference.arithmetic import Arithmetic
from readvec.inference.devices import native_precisions
from readvec.inference.forward import Forward
from readvec.inference.probes import own_rounds
from readvec.models.batch import Output
from readvec.models.transformer import RunningTransformer
from readvec.reads.bases import normalise, random_sequences
from readvec.tables.merge import merge_parts

FAMILIES = ["nt-v2", "nt-v1", "dnabert-2"]
READS = some_reads(40)


def on_cpu(model=NT_V2, **settings):
    return load_model(model, **{"device": "cpu", "output_dtype": "float32"} | settings)


def offer(monkeypatch, *ladder):
    monkeypatch.setattr(arithmetic, "candidates", lambda *_: [Arithmetic(*rung.split()) for rung in ladder])


def tamper(monkeypatch, change):
    """`change` sees each batch's states, the network and the batch."""
    run = RunningTransformer.__call__
    monkeypatch.setattr(
        RunningTransformer,
        "__call__",
        lambda self, batch: Output(change(run(self, batch).states, self, batch)),
    )


def test_drift_is_relative_to_the_spread():
    reference = np.array([[99.0, 100], [101, 100]])
    assert drift(reference + np.array([0, 0.5]), reference) == pytest.approx(0.5)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("rung", ["fp32 fused", "bf16 plain", "fp16 plain", "bf16 fused"])
def test_every_arithmetic_matches_the_golden_vectors(monkeypatch, family, rung):
    if rung == "bf16 fused" and "bf16" not in native_precisions(torch.device("cpu")):
        pytest.skip("this CPU has no bf16")
    offer(monkeypatch, rung)
    monkeypatch.setattr(arithmetic, "_has_fused_kernels", lambda *_: True)
    # The probe's reads lie closer together than the golden ones, on which the limits are held below.
    monkeypatch.setattr(network_embedder, "limits_of", lambda precision: Error(1, 1))
    reads, expected = golden(family)
    model = on_cpu(GOLDEN / family / "model")
    assert drift(model.embed(reads), expected["mean"][:, -1]) < (1e-5 if "32" in rung else 0.03)
    assert f"{model.method.precision} {model.method.kernels}" == rung


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("g++"), reason="torch.compile needs a C++ compiler")
@pytest.mark.parametrize("family", ["nt-v2", "dnabert-2"])
def test_compiling_starts_once_the_input_repays_it(monkeypatch, family):
    torch._dynamo.reset()
    reads, expected = golden(family)
    model = on_cpu(GOLDEN / family / "model", precision="fp32")
    model.embed(reads)
    assert model.method.kernels != "compiled"
    model.expect(10**10, 10**12, reads)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert np.abs(model.embed(reads) - expected["mean"][:, -1]).max() < 1e-4
    assert model.method.kernels == "compiled"


@pytest.mark.slow
@pytest.mark.release
def test_a_node_without_a_compiler_still_runs(tmp_path):
    script = f"""import readvec
model = readvec.load_model({str(NT_V2)!r}, device="cpu", precision="fp32")
model.expect(10**10, 10**12)
print(model.embed(["ACGT"]).shape, model.method)"""
    output = call(
        sys.executable, "-c", script, env={"CXX": "/no/compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}
    )
    assert "(1, 32)" in output
    assert re.search(r"stepped_down=\(.fp32 with compiled kernels: .*compiler", output)


def test_auto_steps_down_past_drift_and_past_a_failing_kernel(monkeypatch):
    def sabotage(states, network, batch):
        if network.dtype == torch.float16:
            raise RuntimeError("no kernel image")
        return states + (network.dtype == torch.bfloat16)

    expected = on_cpu(precision="fp32").embed(READS)
    offer(monkeypatch, "bf16 plain", "fp16 plain", "fp32 plain")
    tamper(monkeypatch, sabotage)
    model = on_cpu()
    np.testing.assert_allclose(model.embed(READS), expected, atol=1e-5)
    assert model.method.precision == "fp32"
    first, second = model.method.stepped_down
    assert first.startswith("bf16 with plain kernels: on fixed reads, its drift is ")
    assert second == "fp16 with plain kernels: RuntimeError: no kernel image"


def test_a_chosen_precision_fails_with_the_figure(monkeypatch):
    tamper(monkeypatch, lambda states, network, batch: states + (network.dtype == torch.bfloat16))
    with pytest.raises(
        ReadvecError, match=r"cannot run in bf16: on fixed reads, its drift is \d.*limit is 0.03"
    ):
        on_cpu(precision="bf16").embed(READS)


@pytest.mark.parametrize("in_background", [False, True])
def test_an_overflow_that_the_probe_missed_is_computed_again(monkeypatch, in_background):
    expected = on_cpu(precision="fp32").embed(READS)
    offer(monkeypatch, "fp16 plain", "fp32 plain")
    model = on_cpu()
    model.expect(1, 1, READS)
    model.computes_in_background, model.settings = in_background, replace(model.settings, chunk_bases=500)
    tamper(monkeypatch, lambda states, network, batch: states / (network.dtype != torch.float16))
    np.testing.assert_allclose(model.embed(READS), expected, atol=1e-5)
    assert model.method.stepped_down == ("fp16 with plain kernels: it gave NaN or infinity",)


def test_values_too_large_for_float16_never_reach_a_table(tmp_path):
    folder = shutil.copytree(NT_V2, tmp_path / "model")
    tensors = load_file(NT_V2 / "model.safetensors")
    save_file(
        tensors | {"esm.encoder.emb_layer_norm_after.bias": torch.full([32], 1e5)},
        folder / "model.safetensors",
    )
    with pytest.raises(ReadvecError, match="set output_dtype=float32"):
        on_cpu(folder, precision="fp32", output_dtype="float16").embed(READS)


def test_batches_shrink_when_memory_runs_out(monkeypatch):
    def small_memory(states, network, batch):
        if len(states) > 130:
            raise torch.OutOfMemoryError
        return states

    model = on_cpu(precision="fp32")
    expected = model.embed(READS)
    tamper(monkeypatch, small_memory)
    np.testing.assert_allclose(model.embed(READS), expected, atol=1e-5)
    with pytest.raises(ReadvecError, match="one window of 201 tokens does not fit"):
        model.embed(["ACGTAC" * 200])


def test_repeats_are_embedded_once_and_nothing_is_padded(monkeypatch):
    model, tokens = on_cpu(), []
    model.expect(1, 1, READS)
    tamper(monkeypatch, lambda states, *_: tokens.append(len(states)) or states)
    vectors = model.embed(["ACGTAC", "acguac", "ACGTACGT", "ACGTAC"])
    assert tokens == [2 + 4]
    assert (vectors[0] == vectors[[1, 3]]).all()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("pooling", ["mean", "cls", "max", "last"])
def test_nothing_in_a_chunk_reads_a_value_back_from_the_device(family, pooling):
    """A meta tensor has no values, so any such read raises."""
    model, meta = on_cpu(GOLDEN / family / "model", strand="both", max_tokens=20), torch.device("meta")
    forward = Forward(arithmetic.build(model.network, Arithmetic("bf16", "plain"), meta), meta, pooling, 200)
    assert forward(model._prepare(normalise(READS))).vectors.shape == (len(READS), model.width)


def test_embed_checks_its_argument():
    model = load_model("kmer")
    assert model.embed([]).shape == (0, 136)
    with pytest.raises(ReadvecError, match="index 1, 'x' at position 3"):
        model.embed(["ACGT", "ACxT"])
    with pytest.raises(TypeError):
        model.embed("ACGT")


@pytest.mark.parametrize("count", [4, 400])
def test_bias_is_the_shared_part_of_the_error_however_few_the_reads(count):
    rng = np.random.default_rng(0)
    reference, noise = rng.normal(size=(2, count, 2000))
    spread = np.sqrt(reference.var(axis=0).sum() / 2000)
    assert error_of(reference + 0.02 * noise, reference).bias < 0.003
    assert error_of(reference + 0.02 * noise + 0.015, reference).bias == pytest.approx(
        0.015 / spread, rel=0.1
    )


@pytest.mark.parametrize(
    ("fault", "problem"),
    [
        (lambda states, batch: states + (batch.longest > 1000), "on this job's reads, its drift is"),
        (lambda states, batch: states + 0.004, "on fixed reads, its bias is"),
    ],
)
def test_the_check_finds_faults_of_long_windows_and_a_small_bias(monkeypatch, fault, problem):
    offer(monkeypatch, "fp16 plain", "fp32 plain")
    tamper(
        monkeypatch, lambda states, net, batch: fault(states, batch) if net.dtype == torch.float16 else states
    )
    model = on_cpu()
    model.embed(READS)
    model.embed([*READS, *random_sequences([9000])])
    assert model.method.precision == "fp32"
    assert problem in model.method.stepped_down[0]


def test_reads_that_are_nearly_alike_do_not_fail_the_check(monkeypatch):
    offer(monkeypatch, "fp16 plain")
    model, (read,) = on_cpu(), random_sequences([1500])
    model.expect(10**4, 10**7, [read, read[:-1] + "N"])
    assert model.method.drift < 0.03


def test_the_checks_rounds_start_with_the_longest_window_and_a_few_others():
    reads = [*random_sequences([150] * 3000), "ACGT" * 500, *some_reads(9, 1)]
    (first,), *later = own_rounds(reads, 600)
    assert first[0] == "ACGT" * 150
    assert [len(first), *(len(own) for (own,) in later)] == [12, 55, 200]
    assert [len(own) for (own,) in own_rounds(random_sequences([20_000] * 99), 12_000)] == [2, 2, 4]


@pytest.mark.parametrize(("odd_reads", "precision"), [(0, "fp16"), (1, "fp16"), (30, "fp32")])
def test_one_odd_read_calls_for_more_reads_and_does_not_decide(monkeypatch, odd_reads, precision):
    """Each odd read is off by 0.3 of the spread, so the drift of all passes the limit from the fourth on."""
    reads = random_sequences([156] * odd_reads + [144] * (300 - odd_reads))
    shift, checked = 0.3 * spread_of(on_cpu(precision="fp32").embed(reads)) / 32**0.5, []

    def fault(states, network, batch):
        if network.dtype != torch.float16:
            return states
        checked.extend(count for count, length in batch.runs if length in (25, 27))
        lengths = batch.offsets.diff().long()
        return states + shift * (lengths.repeat_interleave(lengths) == 27)[:, None]

    offer(monkeypatch, "fp16 plain", "fp32 plain")
    monkeypatch.setattr(self_check, "fixed_rounds", lambda: [[random_sequences([90] * 20)]])
    tamper(monkeypatch, fault)
    model = on_cpu()
    model.expect(300, 45_000, reads)
    assert model.method.precision == precision
    assert (sum(checked) > 12) == (odd_reads > 0)


def test_float32_is_true_whatever_the_calling_program_has_set(monkeypatch):
    model, seen = on_cpu(precision="fp32"), []
    expected = model.embed(READS)
    tamper(monkeypatch, lambda states, *_: seen.append(torch.backends.cuda.matmul.allow_tf32) or states)
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    try:
        with torch.autocast("cpu"):
            assert np.array_equal(on_cpu(precision="fp32").embed(READS), expected)
        assert (set(seen), torch.backends.cuda.matmul.fp32_precision) == ({False}, "tf32")
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_maximum_does_not_hide_nan(monkeypatch):
    tamper(monkeypatch, lambda states, *_: states.index_fill(0, torch.tensor([3]), torch.nan))
    with pytest.raises(ReadvecError, match="NaN or infinity"):
        on_cpu(precision="fp32", pooling="max").embed(READS)


def test_a_job_checks_its_longest_window_wherever_that_lies(tmp_path, monkeypatch):
    offer(monkeypatch, "fp16 plain", "fp32 plain")
    tamper(
        monkeypatch, lambda states, net, batch: states + (net.dtype == torch.float16 and batch.longest > 1000)
    )
    job = chunked_job(
        tmp_path, [*some_reads(200), *random_sequences([30_000]), *READS], NT_V2, chunk_bases=5000
    )
    stats = merge_parts(embed_here(job), tmp_path / "t.parquet")
    assert (stats["precision"], stats["bias"]) == ("fp32", 0)
    assert "on this job's reads" in stats["stepped_down"][0]

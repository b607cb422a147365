"""Every arithmetic and kernel of the device against float32 on the CPU, at the limits that jobs have."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from benchmarks.checkpoints import Shape, write_checkpoint
from benchmarks.gpu_check.bench import Bench
from benchmarks.markdown import Row
from readvec.common.errors import first_line
from readvec.common.settings import with_defaults
from readvec.inference.accuracy import Error, error_of, limits_of, varied_sequences
from readvec.inference.arithmetic import REFERENCE, Arithmetic, available
from readvec.inference.devices import choose_device, native_precisions
from readvec.inference.network_embedder import NetworkEmbedder
from readvec.models.fetch import fetch_model
from readvec.models.info import ModelInfo

# Each family, with the head sizes of its published models.
CASES = [
    ("nt-v2", 32),
    ("nt-v1", 75),
    ("esm2", 24),
    ("dnabert-2", 64),
    ("mistral", 96),
    ("mistral", 192),
    ("mistral", 256),
    ("nt-v2", 64),
    ("nt-v1", 128),
    ("nt-v2", 48),
]
_LONGEST_ON_A_CPU = 2048  # tokens; the reference for a decoder's full window would take minutes
_PLAIN_BF16, _BEYOND_PLAIN = Arithmetic("bf16", "plain"), 1.5


def run(bench: Bench) -> Iterator[Row]:
    for family, head_size in (CASES if bench.is_gpu else CASES[:5])[bench.index :: bench.count]:
        shape = Shape(family, width=4 * head_size, layers=2, heads=4, group=2)
        folder = write_checkpoint(bench.scratch / f"{family}-{head_size}", shape)
        longest = _LONGEST_ON_A_CPU if family == "mistral" else None
        settings = with_defaults(model=str(folder), max_tokens=longest if bench.is_gpu else 100)
        model = fetch_model(settings)
        on_cpu = NetworkEmbedder(model, replace(settings, device="cpu"), torch.device("cpu"))
        plans = {name: on_cpu.plan_for(reads) for name, reads in _reads(model).items()}
        reference = on_cpu.forward_in(REFERENCE)
        expected = {name: reference(plan).on_host()[0] for name, plan in plans.items()}

        embedder = NetworkEmbedder(model, settings, device := choose_device(bench.device))
        torch.compiler.reset()  # or it would stop compiling after a few shapes
        ways, of_bf16 = available(embedder.network, device, native_precisions(device)), None
        for way in sorted(ways, key=lambda way: way != _PLAIN_BF16):
            row: Row = {"family": family, "head size": head_size, "arithmetic": str(way)}
            try:
                forward = embedder.forward_in(way)
                errors = {n: error_of(forward(plan).on_host()[0], expected[n]) for n, plan in plans.items()}
            except Exception as error:  # a compiler or a kernel can fail in any way
                yield row | {"ok": False, "error": f"{type(error).__name__}: {first_line(error)}"}
                continue
            if way == _PLAIN_BF16:
                of_bf16 = errors
            yield row | verdict(
                errors, limits_of(way.precision), of_bf16 if way.precision == "bf16" else None
            )


def verdict(errors: dict[str, Error], limits: Error, of_the_type: dict[str, Error] | None) -> Row:
    """bf16 is too coarse for some windows on any hardware, and a job then steps down.

    So that is a fault only where the drift is thrice the limit, or much worse than with plain kernels.
    """
    over = [name for name, found in errors.items() if found.excess_over(limits)]
    is_ok = all(
        of_the_type and errors[name].drift <= min(3 * limits.drift, _BEYOND_PLAIN * of_the_type[name].drift)
        for name in over
    )
    drift, bias = np.max(list(errors.values()), axis=0).tolist()
    return {"drift": drift, "bias": bias, "ok": is_ok, "over the limit on": ", ".join(over)}


def _reads(model: ModelInfo) -> dict[str, list[str]]:
    """The longest window of a batch chooses the attention kernel, so each set stands for one."""
    rng = np.random.default_rng(0)
    tokens = {
        "short reads": rng.integers(5, 22, 200),
        "reads of up to 64 tokens": rng.integers(5, 50, 200),
        "mixed lengths": np.geomspace(5, 1.5 * model.context, 40),
    }
    lengths = {name: (counts * model.bases_per_token).astype(int) for name, counts in tokens.items()}
    sets = {
        name: varied_sequences(own)
        for name, own in (lengths | {"full windows": [model.window_bases] * 8}).items()
    }
    if model.tokenizer != "protein":
        return sets
    # Without stop codons, so that a read is translated whole.
    return {
        name: [read.replace("TA", "CA").replace("TG", "CG") for read in own] for name, own in sets.items()
    }
